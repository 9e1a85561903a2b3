"""Made-up form submissions. No two share their names, ids or words, so they compress no better
than real ones."""

import uuid
from random import Random

SYLLABLES = [a + b + c for a in "bcdfghklmnprstvw" for b in "aeiou" for c in ("", "n", "r", "s")]
_words = Random(0)
WORDS = ["".join(_words.choices(SYLLABLES, k=_words.randint(1, 3))) for _ in range(5000)]
# Zipf's law, as in a natural language.
VOCABULARY = [word for rank, word in enumerate(WORDS, 1) for _ in range(1 + 2000 // rank)]


def submission(random: Random) -> dict[str, str]:
    def words(least: int, most: int) -> str:
        return " ".join(random.choices(VOCABULARY, k=random.randint(least, most)))

    def digits(n: int) -> str:
        return f"{random.randrange(10**n):0{n}}"

    first, last, street, city, domain = random.sample(WORDS, 5)
    return {
        "submission_id": str(uuid.UUID(int=random.getrandbits(128), version=4)),
        "first_name": first.title(),
        "last_name": last.title(),
        "email": f"{first}.{last}{digits(2)}@{domain}.example",
        "phone": f"+1{digits(3)}555{digits(4)}",
        "street": f"{random.randint(1, 9999)} {street.title()} Street",
        "city": city.title(),
        "zip": digits(5),
        "ip": f"10.{random.randrange(256)}.{random.randrange(256)}.{random.randrange(256)}",
        "user_agent": (
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
            f"Chrome/1{digits(2)}.0.{digits(4)}.{digits(2)} Safari/537.36"
        ),
        "landing_page": f"https://quotes.example/{words(2, 4).replace(' ', '-')}",
        "campaign": words(2, 3).replace(" ", "_"),
        "click_id": random.randbytes(24).hex(),
        "leadid_token": str(uuid.UUID(int=random.getrandbits(128), version=4)).upper(),
        "message": words(15, 200).capitalize() + ".",
    }
