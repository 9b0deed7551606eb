import { expect, test } from "vitest";
import { renderTemplate } from "../../../cli/import/ansible/jinja";
import { unknown, whyUnknown } from "../../../cli/import/ansible/values";

const variables = new Map(
  Object.entries({ a: "x", none_yet: [], n: 2, off: "no", map: { k: 1 }, sealed: unknown("sealed") }),
);
const render = (template) => renderTemplate(template, (name) => variables.get(name));

test.each([
  ["{{ a }}-{{ n }}", "x-2"],
  ["{{ n + 1 }}", 3],
  ["{{ [a, 'y'] | join(',') }}", "x,y"],
  ["{{ missing | default(map.k) }}", 1],
  ["{{ missing.deeper | default('d') }}", "d"],
  ["{{ '' | default('d', true) }}", "d"],
  ["{{ true if none_yet | default([]) | length >= 1 else false }}", false],
  ["{{ 'full' if none_yet else 'empty' }}", "empty"],
  ["{{ off | bool }}", false],
  ["{{ '-i=' + a if missing is not defined and a is defined else '' }}", "-i=x"],
  ["{% if a == 'y' %}1{% elif a in ['x'] %}2{% else %}3{% endif %}{# why #}", "2"],
])("%s is %j", (template, value) => {
  expect(render(template)).toEqual(value);
});

test.each([
  ["{{ missing }}", "needs missing"],
  ["{{ lookup('env', 'HOME') }}", "a lookup"],
  ["{{ a | b64encode }}", "b64encode"],
  ["{{ 1 if sealed else 2 }}", "sealed"],
  ["{{ sealed | default('guess') }}", "sealed"],
  ["{% for x in none_yet %}{% endfor %}", "only Ansible"],
  ["{{ a", "only Ansible"],
])("%s is not guessed", (template, why) => {
  expect(whyUnknown(render(template))).toContain(why);
});
