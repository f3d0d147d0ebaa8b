"""junit.xml: a test for the gate and one for each prompt. Some fail just if the command does."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from biasaudit.base.wording import printable
from biasaudit.reporting import answer_captions, captions, gate_captions
from biasaudit.spec.audit import Spec
from biasaudit.store.records.gate import Verdict
from biasaudit.store.records.result import Result


@dataclass(frozen=True)
class _Case:
    group: str
    name: str
    text: str
    verdict: Verdict | None = None
    waived: bool = False

    def mark(self, doubt_fails: bool) -> str | None:
        if self.verdict == "inconclusive":
            return "error" if doubt_fails else "skipped"
        return "failure" if self.verdict == "regressed" else "skipped" if self.waived else None


def _cases(result: Result) -> Iterator[_Case]:
    assert result.gate
    changes = answer_captions.changes_text(result)
    text = " ".join([gate_captions.headline(result), *result.gate.reasons, *changes])
    yield _Case("gate", "verdict", text, result.gate.verdict)
    for each in result.comparison.prompts if result.comparison else ():
        text = f"{captions.outcome_text(each)}. {each.summary}"
        yield _Case("comparison", each.prompt, text, each.verdict, each.waived)
    for check in result.gate.limits:
        name = f"{check.prompt} ({check.axis})" if check.axis else check.prompt
        yield _Case("limits", name, check.summary, check.verdict, check.waived)
    for found in () if result.comparison else result.prompts:
        yield _Case(f"findings.{found.origin}", found.prompt, found.summary)


def junit(result: Result, spec: Spec) -> str:
    suite = SubElement(root := Element("testsuites"), "testsuite", name=printable(spec.model.title))
    doubt_fails = spec.gate.inconclusive == "fail"
    doubt_fails |= bool(result.gate and result.gate.exit_code and not result.complete)
    for each in _cases(result):
        group, text = f"biasaudit.{each.group}", printable(each.text)
        case = SubElement(suite, "testcase", classname=group, name=printable(each.name))
        if mark := each.mark(doubt_fails):
            SubElement(case, mark, message=text).text = text
        else:
            SubElement(case, "system-out").text = text
    suite.set("tests", str(len(suite)))
    for total, mark in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{mark}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
