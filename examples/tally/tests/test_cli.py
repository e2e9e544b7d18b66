import unittest

from tests.support import tally


class CommandLine(unittest.TestCase):
    def test_list_has_a_line_for_each_expense(self):
        self.assertEqual(len(tally("list", "expenses.csv").stdout.splitlines()), 7)

    def test_total(self):
        self.assertEqual(tally("total", "expenses.csv").stdout, "2026.60\n")

    def test_a_file_that_is_not_a_ledger_is_refused(self):
        result = tally("total", "README.md")
        self.assertEqual(result.returncode, 1)
        self.assertIn("line 2", result.stderr)
