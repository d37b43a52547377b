"""Invented examples that show a small model the form of an answer, and that it may decline to give one."""

import dspy

ROWS = [
    dspy.Example(
        field_list="- Title: name of the job\n- Employer\n- Contract type\n- Salary\n- Remote work\n- Seniority",
        text="Norvik Labs wants a Data Analyst for a short fixed term. Working from home is not possible.",
        rows=[
            {
                "Title": "Data Analyst",
                "Employer": "Norvik Labs",
                "Contract type": "short fixed term",
                "Salary": None,
                "Remote work": "Working from home is not possible",
                "Seniority": None,
            }
        ],
    ),
    dspy.Example(
        field_list="- Ship\n- Passengers\n- Crew",
        text="The Aurora ferry landed 340 passengers. Sea Finch has a crew of nine.",
        rows=[
            {"Ship": "Aurora", "Passengers": "340", "Crew": None},
            {"Ship": "Sea Finch", "Passengers": None, "Crew": "nine"},
        ],
    ),
    dspy.Example(
        field_list="- Model: the item on sale\n- Colour\n- Condition\n- Weight\n- Waterproof\n- Seller",
        text="At less than 2 kg, The Ridge Runner tent is a second-hand bargain from Peak Outfitters.",
        rows=[
            {
                "Model": "The Ridge Runner",
                "Colour": None,
                "Condition": "second-hand",
                "Weight": "less than 2 kg",
                "Waterproof": None,
                "Seller": "Peak Outfitters",
            }
        ],
    ),
]

_VOYAGE = "The Aurora left Bergen on Monday and met the Sea Finch, under captain Ida Moe, off Hull."
NAMES = [
    dspy.Example(
        kinds="- Ship: the name of the ship\n- Port: the town\n- Insurer",
        text=f"{_VOYAGE} The Aurora then sailed on to Leith.",
        names={"Ship": ["Aurora", "Sea Finch"], "Port": ["Bergen", "Hull", "Leith"], "Insurer": []},
    )
]

QUOTES = [
    dspy.Example(field="Captain", text=_VOYAGE, words="Ida Moe"),
    dspy.Example(field="Cargo", text=_VOYAGE, words=None),
    dspy.Example(field="Mood", text="I ordered on Monday and could not be happier.", words="could not be happier"),
    dspy.Example(field="Insured", text="The Sea Finch is a small red ferry.", words=None),
]

CHOICES = [
    dspy.Example(field=field, options=f"{options}, none", passage=passage, option=option)
    for field, options, passage, option in [
        ("Condition", "New, Used", "second-hand", "Used"),
        ("Waterproof", "Yes, No", "sold in three colours", "none"),
        ("Material", "Wood, Steel, Glass", "garden table", "none"),
        ("Remote work", "Yes, No", "no working from home", "No"),
        ("Pets allowed", "Yes, No", "dogs are welcome", "Yes"),
        ("Size", "Small, Medium, Large", "tiny", "Small"),
    ]
]

KINDS = [
    dspy.Example(request="figures about the ships and the ports", text=_VOYAGE, kinds=["ship", "port"]),
    dspy.Example(request="all the key details", text="Linden Court is a furnished flat in Leeds.", kinds=["flat"]),
]

FACTS = [
    dspy.Example(
        request="details of the flats",
        text="Linden Court is a furnished two-bedroom flat in Leeds, close to Elm Park, let at £900 a month.",
        subject="Linden Court",
        facts=[
            ["furnishing", "furnished"],
            ["bedrooms", "two"],
            ["city", "Leeds"],
            ["close to", "Elm Park"],
            ["rent", "£900"],
        ],
    ),
    dspy.Example(
        request="figures about the ships and the ports",
        text="The Aurora landed 340 passengers after nine days.",
        subject="Aurora",
        facts=[["passengers", "340"], ["days", "nine"]],
    ),
]

_DECK = "The Aurora (90 x 14) sails at 9:30."
_VOTE = "Ida Moe (54) lost to Ben Voss (61), 310 to 204."
FIGURES = [
    dspy.Example(field_list=fields, text=text, figures=figures, meaning=meaning)
    for fields, text, figures, meaning in [
        ("Crew, Length, Speed, Width", _DECK, "90 x 14", "Length and Width"),
        ("Crew, Length, Speed, Width", _DECK, "9:30", "none"),
        ("Age, Seats, Votes", _VOTE, "310 to 204", "Votes of each"),
    ]
]

LARGER = [
    dspy.Example(text=_VOTE, question="Who has more votes: Ida Moe or Ben Voss?", option="Ben Voss"),
    dspy.Example(text="Leith outsold Hull 80 to 55.", question="Who has more sales: Leith or Hull?", option="Leith"),
    dspy.Example(question="Which comes first: Exams passed or Exams taken?", option="Exams taken"),
    dspy.Example(question="Which comes first: Seeds sown or Seeds sprouted?", option="Seeds sown"),
]

EXTENTS = [
    dspy.Example(field=field, extent=extent)
    for field, extent in [
        ("Captain: surname only", "part"),
        ("Owner: the name of the company", "whole"),
        ("Ship: its name, without the prefix", "part"),
        ("Author: complete name", "whole"),
        ("Port: where the ship called", "whole"),
    ]
]

LABELS = [
    dspy.Example(field=field, labels=labels, label=label)
    for field, labels, label in [
        ("arrival: day the ship came in", "Abfahrt | Ankunft", "Ankunft"),
        ("captain", "Port | Crew | Tonnage", "none"),
        ("seats: how many people fit", "Capacity | Deck", "Capacity"),
        ("policy_number", "Berth no.", "none"),
    ]
]

VERDICTS = [
    dspy.Example(field=field, text=text, value=value, verdict=verdict)
    for field, text, value, verdict in [
        ("policy_number", "Berth no. 4471-B", "4471-B", "no"),
        ("captain: who commands the ship", "Master: Ida Moe", "Ida Moe", "yes"),
        ("arrival: day the ship came in", "Built on 2 May 2011", "2011-05-02", "no"),
        ("crew: how many work aboard", "She is run by 14 hands.", "14", "yes"),
    ]
]

FORMS = [
    dspy.Example(field=field, forms=forms, name=name)
    for field, forms, name in [
        ("Captain: surname only", "Ida Moe, Moe", "Moe"),
        ("Owner: the name of the company", "Norvik Labs, Labs", "Norvik Labs"),
        ("Ship: its name, without the prefix", "MS Aurora, Aurora", "Aurora"),
        ("Author: complete name", "Ben Voss, Voss", "Ben Voss"),
    ]
]

SORTS = [
    dspy.Example(text=text, question=f"What is {name}: Ship, Captain or other?", kind=kind)
    for text, name, kind in [
        ("Ida Moe took the helm", "Ida Moe", "Captain"),
        ("moored at Victoria Dock on Monday", "Victoria Dock", "other"),
        ("the Sea Finch left early", "Sea Finch", "Ship"),
    ]
]
