"""The groups of languages that OPUS-MT models are named for, with their better-known members.

Those in lower case are ISO 639-5 families. A checkpoint does not say what its group holds.
"""

# A member may be another group.
_GROUPS = {
    "aav": "mkh kha sat",
    "afa": "sem cus ha kab",
    "alv": "bnt ee ff ig sg wo yo",
    "art": "eo ia ie io jbo vo",
    "bat": "lt lv ltg",
    "bnt": "lg ln ny rn rw sn sw ts xh zu",
    "cau": "ccs ab ady ce",
    "ccs": "ka",
    "cel": "br cy ga gd gv kw",
    "cpf": "ht mfe",
    "cpp": "id ms pap",
    "cus": "so",
    "dra": "kn ml ta te",
    "euq": "eu",
    "fiu": "et fi hu kv se",
    "gem": "gmq gmw",
    "gmq": "da fo is nn no sv",
    "gmw": "af de en fy gsw lb nds nl sco yi",
    "grk": "el",
    "iir": "inc ira",
    "inc": "as bho bn gu hi mai mr ne or pa sd si ur",
    "ine": "bat cel gem grk iir itc sla hy sq",
    "ira": "fa ku os ps tg",
    "itc": "roa la",
    "jap": "ja",
    "jpx": "ja",
    "map": "poz",
    "mkh": "km vi",
    "mul": "aav afa art cau cpf dra euq ine jpx map nic sit tai tut urj",
    "nic": "alv bm",
    "phi": "ceb hil ilo pag war",
    "poz": "pqe pqw",
    "pqe": "fj haw mh mi sm to ty",
    "pqw": "phi ch id jv mg ms su",
    "roa": "an ast ca co es fr gl it lad lij lld lmo oc pms pt rm ro scn vec wa",
    "sal": "shs",
    "sem": "am ar he mt ti",
    "sit": "zhx bo my",
    "sla": "zle zls zlw",
    "tai": "lo th",
    "taw": "lo th",
    "trk": "az ba cv kk ky tk tr tt ug uz",
    "tut": "trk mn",
    "urj": "fiu",
    "zhx": "yue zh",
    "zle": "be ru rue uk",
    "zls": "bg bs hr mk sl sr",
    "zlw": "cs csb dsb hsb pl sk",
    "CELTIC": "cel",
    "NORTH_EU": "gmq af de fy nl",
    "NORWAY": "nn no",
    "ROMANCE": "itc frp fur nap sc",
    "SAMI": "se sma smj smn sms",
    "SCANDINAVIA": "gmq",
    "ZH": "zhx",
}


def members(code: str) -> list[str]:
    """Return a group's languages, or the code itself if it names no group."""
    if code not in _GROUPS:
        return [code]
    return [language for member in _GROUPS[code].split() for language in members(member)]
