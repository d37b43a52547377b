"""The locales whose words for months, scales and currencies are known, and the language of a text."""

import threading
from functools import cache
from typing import Any

import regex
from babel import Locale, localedata
from babel.core import get_global

_KNOWN = (
    "en_US en_GB en_IN de_DE fr_FR es_ES pt_BR pt_PT it_IT nl_NL ca_ES da_DK sv_SE nb_NO fi_FI et_EE lv_LV lt_LT pl_PL "
    "cs_CZ sk_SK sl_SI hr_HR hu_HU ro_RO bg_BG ru_RU uk_UA el_GR tr_TR ar_EG he_IL hi_IN th_TH vi_VN id_ID ms_MY "
    "ja_JP ko_KR zh_Hans_CN zh_Hant_TW"
)
LANGUAGES = tuple(dict.fromkeys(name[:2] for name in _KNOWN.split()))
SAMPLE_CHARACTERS = 3000
POSSIBLE_LANGUAGE = 0.02
SEARCHED_SAMPLES = 4
"""The letters of a sample are taken from so many times its length of text."""
_LOADING = threading.Lock()


@cache
def known_locales() -> tuple[Locale, ...]:
    return tuple(Locale.parse(name) for name in _KNOWN.split())


@cache
def main_locale(language: str = "und", territory: str | None = None) -> Locale | None:
    """Return the likeliest locale of a language or of a territory."""
    likely = get_global("likely_subtags").get(f"{language}_{territory}" if territory else language, "en_Latn_US")
    parts = likely.split("_")
    names = (f"{parts[0]}_{territory or parts[-1]}", likely)
    return next((Locale.parse(name) for name in names if localedata.exists(name)), None)


@cache
def official_locales(language: str) -> tuple[Locale, ...]:
    """Return the locales of the territories in which the language is official."""
    names = (
        f"{language}_{territory}"
        for territory, spoken in get_global("territory_languages").items()
        if spoken.get(language, {}).get("official_status")
    )
    found = [Locale.parse(name) for name in names if localedata.exists(name)]
    return tuple(found or filter(None, [main_locale(language)]))


def language_odds(text: str) -> dict[str, float]:
    """Return the probability of each known language, the likeliest first."""
    letters = " ".join(regex.findall(r"[\p{L}\p{M}]{2,}|\p{Han}", text[: SEARCHED_SAMPLES * SAMPLE_CHARACTERS]))
    with _LOADING:
        identifier = _identifier()
    ranked = identifier.rank(letters[:SAMPLE_CHARACTERS].lower())
    return {"nb" if language == "no" else language: odds for language, odds in ranked}


def list_conjunctions(text: str) -> list[str]:
    """Return those of the text's words that join a list's last item in its language, such as `und`.

    A short text's language is hard to tell, so every language counts that has a share of the odds. One letter, such as
    the Czech `a`, counts only for the likeliest.
    """
    joins = (
        (locale.language, locale.list_patterns["standard"]["end"].format("", "").strip(" ,"))
        for locale in known_locales()
    )
    present = [(language, word) for language, word in joins if word in text.split()]
    odds = language_odds(text) if present else {}
    return [
        word
        for language, word in present
        if odds.get(language, 0) >= (POSSIBLE_LANGUAGE if len(word) > 1 else max(odds.values()))
    ]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(["no" if language == "nb" else language for language in LANGUAGES])
    return identifier
