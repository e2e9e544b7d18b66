"""What `epcv.workspace` released, called as it was then."""

from epcv.workspace.kept import KeptFiles


def test_kept_files_need_only_a_folder_and_go_by_absolute_paths(tmp_path):
    (tmp_path / "docs").mkdir()
    edited, replaced, added = (tmp_path / name for name in ("a.txt", "docs/b.txt", "c.txt"))
    edited.write_text("one")
    replaced.write_text("two")
    kept = KeptFiles(tmp_path / "kept")
    manifest = kept.capture(str(file) for file in (edited, replaced, added))

    edited.write_text("edited")
    replaced.unlink()
    replaced.parent.rmdir()
    replaced.parent.write_text("in the way")
    added.write_text("new")
    assert kept.altered(manifest) == list(manifest)

    for path, was in manifest.items():
        kept.put_back(path, was)
    assert (edited.read_text(), replaced.read_text(), added.exists()) == ("one", "two", False)
    assert [file.read_text() for file in tmp_path.glob("docs.set-aside-*")] == ["in the way"]
