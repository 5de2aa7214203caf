"""Prints docs/causes.md from the rule files: python scripts/causes_table.py > docs/causes.md"""

from agent_nurse.adapters.rules.files import builtin_rules

print("# Causes\n\nGenerated from `src/adapters/rules/builtin/` by `scripts/causes_table.py`.\n")
print("| Cause | Meaning | Subject | Reported while it runs | A restart can help | Traits | Leads to |")
print("|---" * 7 + "|")
first_of_cause = {}  # Later files add what a single supervisor knows of the same cause.
for rule in builtin_rules():
    first_of_cause.setdefault(rule.cause, rule)
for rule in first_of_cause.values():
    cells = (f"`{rule.cause}`", rule.explanation, rule.subject.kind if rule.subject else "")
    flags = ("yes" * rule.while_running, "yes" * rule.restart_helps)
    lists = (", ".join(f"`{name}`" for name in names) for names in (rule.traits, rule.leads_to))
    print(f"| {' | '.join((*cells, *flags, *lists))} |")
