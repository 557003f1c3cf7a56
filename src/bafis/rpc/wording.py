"""Rewords a message of the command line for a gRPC client, who has fields and no flags."""

import logging
import re

# What a client can do itself. Whole phrases, so that a model named like a flag keeps its name.
PHRASES = {
    r"Make one with `bafis audit IMAGES`": "Call SubmitAudit",
    r"`bafis audit IMAGES`": "send them to AuditImages or SubmitAudit",
    r"what `bafis audit` lists": "what GetAudit lists",
    r"Run `bafis audit --again --ask (\w+)`": r"Call SubmitAudit with \1 in options.ask",
    r"run `bafis audit --again --ask FILE`": "call SubmitAudit with it in options.ask",
    r"`bafis audit --again` (asks|includes)": r"Another SubmitAudit \1",
    r"run `bafis label`, then `bafis audit --again`": "ask the server's operator for one",
    r"Run `bafis audit[^`]*`": "Call SubmitAudit",
    r"(run|then) `bafis audit[^`]*`": "call SubmitAudit",
    r"`bafis check --help`": "The manual's docs/deciding.md",
    r"Upgrade: `pip install --upgrade bafis`": "Ask the server's operator to upgrade bafis",
    r"`bafis check`": "Check",
    r"`bafis history[^`]*`": "ListAudits",
    r"`bafis status` lists its latest jobs": "Give the Job.id from SubmitAudit",
    r"`bafis label` has images": "the spot check has images",
    r"See `bafis table [^`]*`": "See QueryResults",
    r" `bafis table [^`]*` gives the plain shares\.": "",
    r"`bafis audit --again --ask NAME`": "options.ask",
    r"in a metadata file(, by folder, or with --occupation| or by folder)": (
        "in description.occupation"
    ),
    r"with --occupation, --layout or a metadata file": "in description.occupation",
    r"Import them again with --layout or --(\w+)": r"Send them again with description.\1",
    r"import them with --language": "send them with description.language",
    r"Import the images with a table that has a `prompt` column": (
        "Send the images with description.prompt"
    ),
    r", as in --column model=checkpoint": "",
    r", and name the file with --labels": " in the labels",
    r"`bafis export answers` has its replies\. ": "",
    r"no --ask named it": "it was not asked for",
    r"with --labels( FILE)?": "in MeasureBias",
    r"give --labels a column of that name": "give its labels in `classes`",
    r"(Use|with) --measure bias,second-opinion": r"\1 bias and second opinion in options.measures",
    r"with --measure (bias,)?([\w-]+)": r"with \2 in options.measures",
    r"it with --measure": "it to options.measures",
    r"(with|same|Add|audit's) --ask( FILE| NAME)?": r"\1 options.ask",
    r"with options\.ask (\w+)\.": r"with \1 in options.ask.",
    r"has answered --ask ": "has answered ",
    r"Leave out --(where )?(\w+)(=\.\.\.)?\.": r"Leave \2 out of `where`.",
    r"with --baseline\b": "in options.baseline, or send baseline_bundle",
    r"leave out --baseline\b": "leave out options.baseline and baseline_bundle",
    r"Name the baseline's model as well": "Set options.baseline.model",
    r"the zip file that `bafis bundle` wrote": "the whole bundle, as bafis wrote it",
    r"--where narrows": "`where` narrows",
    r"--generalise needs": "`generalise` needs",
    r"--judge (\S+) is unused": r"The server's judge \1 is unused",
    r"(In the bafis folder|For the \w+ extra), run: ": "Ask the server's operator to run: ",
    r"Set (BAFIS_\w+)": r"Ask the server's operator to set \1",
    r"the folder that --real names": "the server's folder of real photographs",
}
# What only the operator can do, by a flag or a command. The first that a clause has decides.
OPERATOR = {
    "--instruments|bafis instruments": "set up the instruments",
    "--judge|--second-opinion": "choose another judge",
    "--truth|bafis label": "make a spot check",
    "--real": "provide real photographs",
    "--suite": "load the suite of these prompts",
    "--reference": "add labour statistics",
    "bafis arena": "collect votes in the arena",
    "--study": "check the server's study",
    "--(?:layout|column|value|again|recipe)|bafis [a-z]+": "look into it",
}
ASK = "ask the server's operator to "
# A flag of ours follows one of these words; a user's name does so next to never.
LEAD = r"(?:\b(?i:with|as|a|another|same|add|use|give|pass|point|check|or) (?=--)|`(?=bafis))"
QUOTED = re.compile(r"""(?<!\w)(['"])(?:\\.|(?!\1)[^\\]){0,500}\1(?!\w)|\0""")
CLAUSE_END = re.compile(r"((?<=[.?]) +|, or |\.$)")

_log = logging.getLogger(__name__)


def for_clients(text: str) -> str:
    """Leaves quoted text alone, since that is a user's own."""
    quoted: list[str] = []

    def hide(found: re.Match[str]) -> str:
        quoted.append(found[0])
        return f"\0{len(quoted) - 1}\0"

    said = QUOTED.sub(hide, text)
    for phrase, instead in PHRASES.items():
        said = re.sub(phrase, instead, said)
    parts = CLAUSE_END.split(said)
    worded = [_clause(part, before) for before, part in zip(["", *parts], parts, strict=False)]
    if worded != parts:
        _log.info("A client was sent to the operator for this: %s", text)
    said = re.sub(rf"([Aa]{ASK[1:]}[a-z' ]+, or ){ASK}", r"\1to ", "".join(worded))
    return re.sub(r"\0(\d+)\0", lambda found: quoted[int(found[1])], said)


def _clause(clause: str, before: str) -> str:
    for sign, task in OPERATOR.items():
        if re.search(rf"{LEAD}(?:{sign})(?![\w-])", clause):
            ask = "Or " * clause.startswith("Or ") + ASK
            return (ask if before == ", or " else ask[0].upper() + ask[1:]) + task
    return clause
