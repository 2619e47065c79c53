"""Invented support tickets for a parcel service, and the scripted stand-in for a model."""

import random
from dataclasses import dataclass

_WORDINGS = {
    "tracking": (
        "Where is parcel {parcel}? It should have reached {city} on Monday.",
        "My {item} is three days late. The parcel number is {parcel}.",
        "Tracking for {parcel} has said 'in transit' for a week now.",
        "Var är mitt paket {parcel}? Det skulle ha kommit till {city} igår.",
        "I paid for express and my {item} still isn't here ({parcel}).",
    ),
    "claims": (
        "The {item} in parcel {parcel} arrived broken. What can you do?",
        "Parcel {parcel} was crushed and soaked, and the {item} is ruined.",
        "Box {parcel} came to {city} opened, and the {item} is missing.",
        "It came late, and the {item} in {parcel} is cracked down the side.",
    ),
    "address": (
        "I have moved. Please send {parcel} to my new address in {city}.",
        "Can you redirect my {item} ({parcel}) to a pickup point in {city}?",
        "The street number on {parcel} is wrong: it should be 41, not 14.",
    ),
    "billing": (
        "I was charged twice for shipping {parcel}.",
        "Why is there a customs fee on my {item}? Parcel {parcel}.",
        "Please send an invoice with our VAT number for {parcel}.",
    ),
}
_ITEMS = ("vase", "laptop", "espresso machine", "bicycle helmet", "record player", "desk lamp")
_CITIES = ("Oslo", "Malmö", "Łódź", "Porto", "Ghent", "Tampere", "Zürich")

DESKS = tuple(_WORDINGS)
POLICIES = {
    "tracking": "A parcel counts as delayed two days after its estimate, and lost after ten.",
    "claims": "Report damage within 14 days with a photo of the box. Cover is up to 500 EUR.",
    "address": "A parcel can be redirected free of charge until it is out for delivery.",
    "billing": "Double charges are refunded within five working days. Customs fees are not ours.",
}
REPLIES = {
    "tracking": "Parcel {parcel} is at our {depot} depot and should reach you within two days.",
    "claims": "I opened a claim for {parcel}. Please send a photo of the box and its contents "
    "within 14 days, and keep the packaging until we have written to you.",
    "address": "Parcel {parcel} is still in {depot}, so I have redirected it at no charge.",
    "billing": "I passed {parcel} to our billing desk, who will answer within one working day.",
}

PROMPTS = (
    "You sort messages for a parcel service. Answer with one desk: tracking, claims, address or "
    "billing.",
    "You sort messages for a parcel service. Answer with one desk: tracking, claims, address or "
    "billing.\nDamage or missing contents always go to claims, even if the parcel was also late.\n"
    "A wrong street or number goes to address.",
)
# What each version of the prompt teaches the scripted model to notice, in order.
_CUES = (
    {
        "tracking": ("late",),
        "billing": ("charged", "fee", "invoice"),
        "claims": ("broken", "crushed", "missing"),
        "address": ("address", "redirect"),
    },
    {
        "claims": ("broken", "crushed", "missing", "cracked"),
        "address": ("address", "redirect", "street"),
        "billing": ("charged", "fee", "invoice", "paid"),
    },
)


@dataclass(frozen=True)
class Ticket:
    text: str
    parcel: str
    depot: str
    desk: str
    """The right one."""

    def reply(self, desk: str | None = None) -> str:
        """What a desk answers. By default, the right answer."""
        return REPLIES[desk or self.desk].format(parcel=self.parcel, depot=self.depot)


def random_ticket(rng: random.Random) -> Ticket:
    [desk] = rng.choices(DESKS, weights=(4, 3, 2, 1))
    parcel, (city, depot) = f"PX{rng.randrange(10**6):06}", rng.sample(_CITIES, 2)
    text = rng.choice(_WORDINGS[desk]).format(parcel=parcel, city=city, item=rng.choice(_ITEMS))
    return Ticket(text, parcel, depot, desk)


def pick_desk(text: str, prompt_version: int) -> str:
    cues = _CUES[prompt_version].items()
    return next((desk for desk, words in cues if any(word in text for word in words)), "tracking")
