"""Reading expenses."""

import csv
from dataclasses import dataclass
from datetime import date
from decimal import Decimal, InvalidOperation


@dataclass(frozen=True)
class Expense:
    day: date
    category: str
    amount: Decimal
    note: str = ""


def read(path):
    with open(path, newline="", encoding="utf-8") as source:
        return [_expense(row, line) for line, row in enumerate(csv.DictReader(source), start=2)]


def total(expenses):
    return sum((expense.amount for expense in expenses), Decimal())


def _expense(row, line):
    try:
        return Expense(date.fromisoformat(row["date"]), row["category"], Decimal(row["amount"]), row["note"])
    except (InvalidOperation, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"line {line} is not date,category,amount,note") from error
