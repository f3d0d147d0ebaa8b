"""junit.xml: a test for the gate and one for each prompt. Some fail just if the command does."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from biasaudit.base.wording import printable
from biasaudit.reporting import answer_captions, captions, gate_captions
from biasaudit.spec.audit import Spec
from biasaudit.store.records.result import Result


def junit(result: Result, spec: Spec) -> str:
    gate, root = result.gate, Element("testsuites")
    assert gate
    suite = SubElement(root, "testsuite", name=printable(spec.model.title))
    doubt_fails = spec.gate.inconclusive == "fail" or (gate.exit_code and not result.complete)
    marks = {"regressed": "failure", "inconclusive": "error" if doubt_fails else "skipped"}

    def add(group: str, name: str, text: str, verdict: str | None, waived: bool = False) -> None:
        case = SubElement(suite, "testcase", classname=f"biasaudit.{group}", name=printable(name))
        mark, text = marks.get(verdict or "", "skipped" if waived else None), printable(text)
        SubElement(case, mark or "system-out", {"message": text} if mark else {}).text = text

    told = [gate_captions.headline(result), *gate.reasons, *answer_captions.changes_text(result)]
    add("gate", "verdict", " ".join(told), gate.verdict)
    for each in result.comparison.prompts if result.comparison else ():
        text = f"{captions.outcome_text(each)}. {each.summary}"
        add("comparison", each.prompt, text, each.verdict, each.waived)
    for check in gate.limits:
        name = f"{check.prompt} ({check.axis})" if check.axis else check.prompt
        add("limits", name, check.summary, check.verdict, check.waived)
    for found in () if result.comparison else result.prompts:
        add(f"findings.{found.origin}", found.prompt, found.summary, None)
    suite.set("tests", str(len(suite)))
    for total, mark in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{mark}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
