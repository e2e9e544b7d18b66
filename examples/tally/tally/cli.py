"""The command line."""

import argparse
import sys

from tally import ledger


def show_list(expenses, options):
    for expense in expenses:
        print(f"{expense.day}  {expense.category:<10} {expense.amount:>9.2f}  {expense.note}")


def show_total(expenses, options):
    print(f"{ledger.total(expenses):.2f}")


def parser():
    root = argparse.ArgumentParser(prog="tally", description="Add up expenses.")
    commands = root.add_subparsers(required=True, dest="command")

    def command(name, show, summary):
        added = commands.add_parser(name, help=summary)
        added.add_argument("file")
        added.set_defaults(show=show)
        return added

    command("list", show_list, "list the expenses")
    command("total", show_total, "add them up")
    return root


def main(arguments=None):
    options = parser().parse_args(arguments)
    try:
        expenses = ledger.read(options.file)
    except (OSError, ValueError) as error:
        print(f"tally: {error}", file=sys.stderr)
        return 1
    options.show(expenses, options)
    return 0
