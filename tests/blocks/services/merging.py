"""Real merges for the loopback forges."""

import subprocess

from tests.blocks.services.loopback import Reply


class Merging:
    """Merges in a ForgeServer's bare repository."""

    def git(self, *arguments):
        identity = ["-c", "user.name=Forge", "-c", "user.email=forge@example.test"]
        return subprocess.run(["git", "-C", self.bare, *identity, *arguments], capture_output=True, text=True)

    def head(self):
        return self.pulls[0]["sha"] or self.tip(self.pulls[0]["head"])

    def merged_tree(self, pull):
        """The tree that merging would give, or None for a conflict."""
        done = self.git("merge-tree", "--write-tree", pull["base"], pull["head"])
        return done.stdout.strip() if done.returncode == 0 else None

    def merge_branches(self, pull, sha):
        """Merge, or return the error that both forges answer with."""
        if sha != self.head():
            return Reply({"message": "Head branch was modified."}, 409)
        tree = self.merged_tree(pull)
        if pull["state"] != "open" or pull["draft"] or not tree:
            return Reply({"message": "Not mergeable"}, 405)
        commit = self.git("commit-tree", tree, "-p", pull["base"], "-p", sha, "-m", "Merge").stdout.strip()
        self.git("update-ref", f"refs/heads/{pull['base']}", commit).check_returncode()
        pull |= {"state": "merged", "sha": sha}
        return None
