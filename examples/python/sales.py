"""A DAG in Python. Run it with `tradewind run examples/python/sales.py`. See docs/python-dags.md."""

from tradewind.sdk import Dataset, Task, dag, task


@task(retries=2)
def extract(region: str, ds: str) -> list[dict]:
    return [{"region": region, "day": ds, "amount": 10 * len(region) + order} for order in range(3)]


@task
def total(orders: list[list[dict]], currency: str) -> dict:
    return {"amount": sum(order["amount"] for region in orders for order in region), "currency": currency}


@dag(schedule="@daily")
def python_sales(currency: str = "EUR"):
    """Adds up each day's orders."""
    summed = total(extract.expand(region=["europe", "asia"]), currency)
    Task("report", bash=f"echo sold {summed['amount']} {currency}", outlets=[Dataset("reports/sales")])


python_sales()
