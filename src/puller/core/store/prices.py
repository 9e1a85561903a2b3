"""The prices of AI models."""

from ..database import Database, Json, Row
from ..json_tree import dump


def replace_price_list(db: Database, *, version: str, prices: list[Row]) -> None:
    db.call("replace_price_list", version=version, prices=Json(dump(prices)))


def set_own_price(
    db: Database, model: str, *, input_price: str | None, output_price: str | None
) -> bool:
    result: bool = db.call(
        "set_own_price", model=model, input_price=input_price, output_price=output_price
    )
    return result
