"""Standing instructions in languages other than English.

There is no grammar here. A sentence counts if it has a word such as "always" and an imperative verb. It becomes the
title in its own language, without its lead-in and its reason.
"""

import re
from dataclasses import dataclass

from reflectd.daemon.rules.titles import capitalised, masked
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern


@dataclass(frozen=True, slots=True)
class _Language:
    """One language's patterns."""

    from_now_on: str
    everywhere: str
    always: str  # words for "always" and "never", of which every `instruction` holds one
    instruction: str  # such a word with a verb in the imperative
    verb: str  # an imperative that is enough after `from_now_on`


_GERMAN = r"""(?:verwende|benutze?|nutze?|schreibe?|mache?|führe?|committe|pushe|nimm|lösche|ändere|halte
    |antworte|teste|starte|speichere|erstelle|füge|lass)"""
_GERMAN_INFINITIVE = r"""(?:verwenden|(?:be)?nutzen|schreiben|ausführen|committen|pushen|mergen|nehmen|löschen
    |ändern|halten|antworten|testen|starten|speichern|erstellen|hinzufügen|lassen|setzen|bearbeiten|\w+ieren)"""
_IBERIAN = r"""(?:us[ae]s?|utili[zc][ae]s?|escrib[ae]s?|escreva|ejecut[ae]s?|execute|rode|haz|hagas|faça|subas
    |añad[ae]s?|adicione|respond[ae]s?|edites?|modifiques?|borres|pon|pongas|guard[ae]s?|mantén|mantenha)"""
_FRENCH = r"""(?:utilise|écri[stv]|lance|exécute|fai[st]|ajoute|modifie|pousse|mets|répond[s]?|commite?)
    (?:e?[zrs])?"""
_ITALIAN = r"(?:usa|utilizza|scrivi|esegui|lancia|fai|fa|aggiungi|modifica|rispondi)(?:re)?"
_RUSSIAN = r"(?:использу|запуска|дела|добавля|отвеча|проверя|удаля|трога|меня)й(?:те)?|(?:пиши|пушь|коммить)(?:те)?"

_LANGUAGES = (
    _Language(
        r"ab (?:jetzt|sofort)|von nun an|in zukunft|(?:zu)?künftig",
        r"in (?:allen|jedem) (?:meinen )?(?:projekt(?:en)?|repos?)",
        r"immer|nie\b|niemals|stets",
        rf"""^{_GERMAN} .*\b(?:immer|nie|niemals|stets)\b(?! noch| wieder)|^wir (?:verwenden|(?:be)?nutzen) immer
        |^(?!ich |wir |sie |es |das |die |der ).*\b(?:immer|nie|niemals|stets)\b(?! noch| wieder)
        .* {_GERMAN_INFINITIVE}$""",
        rf"^{_GERMAN}\b| {_GERMAN_INFINITIVE}$",
    ),
    _Language(
        r"(?:a partir de|de) (?:ahora|agora)(?: en adelante| em diante)?|daqui (?:pra|para a) frente",
        r"e[nm] todos (?:mis|los|os meus|os|meus) (?:proyectos|projetos)",
        r"si?empre|nunca|jamás",
        rf"^(?:siempre|sempre|nunca|jamás) {_IBERIAN}\b|^{_IBERIAN} (?:siempre|sempre)\b",
        rf"^(?:no |não )?{_IBERIAN}\b",
    ),
    _Language(
        r"désormais|dorénavant|à partir de maintenant|à l'avenir",
        r"dans tous (?:mes|les|nos) projets",
        r"toujours|jamais",
        rf"^(?:ne |n'|il faut )?(?:{_FRENCH} (?:toujours|jamais)|(?:toujours|jamais) {_FRENCH})\b",
        rf"^(?:ne |n')?{_FRENCH}\b",
    ),
    _Language(
        r"d'ora in (?:poi|avanti)|da ora in poi",
        r"in tutti i (?:miei )?progetti",
        r"sempre|mai\b",
        rf"^(?:non )?{_ITALIAN} (?:sempre|mai)\b",
        rf"^(?:non )?{_ITALIAN}\b",
    ),
    _Language(
        r"впредь|отныне|с этого момента|в дальнейшем",
        r"во всех (?:моих )?проектах",
        r"всегда|никогда",
        rf"\b(?:всегда|никогда не) (?:{_RUSSIAN})\b",
        rf"\b(?:{_RUSSIAN})\b",
    ),
    _Language(
        r"从现在(?:开始|起)|从今以后|(?:^|(?<=，))以后|今后",
        r"在?(?:我的)?所有的?项目[中里]?",
        r"永远|绝对|千万|一律|始终|总是|每次",
        r"永远不要|永远别|绝对不要|千万不要|一律|(?:始终|请总是|永远)(?:使用|用)|每次.*都要",
        r"用|不要|别|请|都要|必须",
    ),
    _Language(
        r"今後は?|これからは",
        r"(?:すべて|全て)のプロジェクトで",
        r"常に|必ず|絶対|いつも",
        r"(?:常に|必ず|絶対に?|いつも).*(?:ください|こと|ないで|使って|して)$",
        r"(?:ください|こと|ないで|使って|して)$",
    ),
    _Language(
        r"앞으로는?|이제부터",
        r"모든 프로젝트에서",
        r"항상|절대|반드시",
        r"(?:항상|절대|반드시).*(?:세요|해 ?줘|지 ?마|해라|사용해)$",
        r"(?:세요|해 ?줘|지 ?마|해라|사용해)$",
    ),
)
_PATTERNS = tuple(
    tuple(map(pattern, (each.from_now_on, each.everywhere, each.instruction, each.verb))) for each in _LANGUAGES
)
# "Please" is among them because it may stand in the middle of the others.
_ANY_MARK = PrefilteredPattern(
    "bitte|por favor|" + "|".join(f"{each.from_now_on}|{each.everywhere}|{each.always}" for each in _LANGUAGES)
)
_LEAD_IN = pattern(
    r"""^(?:[\s,:，、：]
    |(?:wichtig|nein|merke?(?: dir)?|importante?|no|não|non|recuerda|нет|важно
    |重要|注意|不对)
    [,:，：!]| ?(?:bitte|por favor|per favore|s'il te plaît|пожалуйста)\b)+|,? \b(?:bitte|por favor)\b"""
)
_REASON = pattern(
    r"""[,，、]? ?(?=\b(?:sonst|weil|denn|damit|porque|ya que|si no|senão|pois|parce que|sinon
    |perché|altrimenti|потому что|иначе)\b|因为|否则|不然)"""
)
_FOR_NOW = pattern(
    r"""\b(?:heute|vorerst|erstmal|diesmal|noch nicht|por ahora|todavía|hoy|por enquanto|hoje|per ora|oggi
    |pour l'instant|aujourd'hui|пока|сегодня|warum|wieso|почему)\b
    |暂时|这次|今天|为什么|吗|今回|今日|とりあえず|일단"""
)


@dataclass(frozen=True, slots=True)
class ForeignInstruction:
    title: str
    reason: str
    everywhere: bool


def foreign_instruction(sentence: str) -> ForeignInstruction | None:
    if not _ANY_MARK.search(sentence) or re.search(r"[?？¿]", sentence) or _FOR_NOW.search(sentence):
        return None
    spoken, *reason = _REASON.split(sentence.rstrip(".!。！ "), maxsplit=1)
    spoken = _LEAD_IN.sub("", spoken)
    unmarked = _title(spoken)
    for from_now_on, everywhere, instruction, verb in _PATTERNS:
        bare, lasting = from_now_on.subn("", spoken)
        bare, places = everywhere.subn("", bare)
        title = _title(bare) if lasting or places else unmarked
        if instruction.search(masked(title)) or ((lasting or places) and verb.search(masked(title))):
            return ForeignInstruction(capitalised(title), "".join(reason), bool(places))
    return None


def _title(text: str) -> str:
    return " ".join(_LEAD_IN.sub("", text).split())
