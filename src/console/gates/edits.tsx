// What a person fills in at each form of gate, and the edit that an approval then carries.
import { type ReactNode, useState } from 'react';
import { isObject, type Json, type JsonObject } from '../../core/json.js';
import type { Problem } from '../../core/plan/schema.js';
import { formOf } from '../../core/view/gate-form.js';
import type { GateView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import type { Draft } from '../data/drafts.js';
import { dollars, parseJson, textOf, visible } from '../format.js';
import { InputFields, valuesOf } from '../input-fields.js';
import { LIMIT_NAMES } from '../messages.js';
import { PlanEditor, planOf, useProblems } from '../plan-editor.js';
import { useRole } from '../session.js';

export interface Editing {
  fields?: ReactNode;
  /** Throws if what was typed cannot be read. */
  edit?: () => Json | undefined;
  /** What is still to do before an approval. */
  lacks?: string;
  /** Takes the place of the approving button's own. */
  label?: string;
  remember?: true;
}

/** `refused` is what the service said of the last edit. */
export function useEditing(gate: GateView, draft: Draft, refused: Problem[]): Editing {
  const plan = usePlanEdit(gate, draft, refused);
  const answers = useAnswers(gate, draft);
  switch (formOf(gate)) {
    case 'plan':
      return plan;
    case 'approval':
      return answers;
    case 'tool':
      return callEdit(gate, draft);
    case 'budget':
      return budgetEdit(gate, draft);
    case 'question':
      return { lacks: draft.read('comment').trim() === '' ? 'Type your answer first.' : undefined };
    case 'doubt': {
      const output = draft.read('output');
      const fields = (
        <TextArea label="Its output, if it happened and you know it" {...draft.field('output')} />
      );
      return { fields, edit: () => (output === '' ? undefined : { output }) };
    }
    case 'unknown_output': {
      const output = draft.read('output');
      const fields = <TextArea label="Its output" {...draft.field('output')} />;
      return { fields, edit: () => ({ output }), label: output === '' ? 'It was empty' : undefined };
    }
    default:
      return {};
  }
}

function TextArea({ label, ...field }: { label: string } & ReturnType<Draft['field']>): ReactNode {
  const rows = Math.min(18, field.value.split('\n').length + 1);
  return (
    <label>
      {label}
      <textarea {...field} className="mono" spellCheck={false} autoCapitalize="off" rows={rows} />
    </label>
  );
}

/** A button that opens an editor on `original`, and closes it again. */
function EditButton({
  draft,
  original,
  label,
}: {
  draft: Draft;
  original: string;
  label: string;
}): ReactNode {
  const isOpen = draft.read('editing') !== '';
  return (
    <button
      type="button"
      className="short"
      onClick={() => draft.set({ editing: isOpen ? '' : 'on', text: original })}
    >
      {isOpen ? 'Discard the edit' : label}
    </button>
  );
}

function usePlanEdit({ kind, subject: { plan, diff } }: GateView, draft: Draft, refused: Problem[]): Editing {
  const [original] = useState(() => (kind === 'plan' ? writeYaml(plan) : ''));
  const isOpen = kind === 'plan' && draft.read('editing') !== '';
  const text = draft.field('text');
  // A revision names finished steps that it does not hold, so only its run can judge it.
  const isWhole = !(isObject(diff) && Array.isArray(diff.frozen) && diff.frozen.length > 0);
  const found = useProblems(text.value, isOpen && isWhole);
  if (!useRole('admin')) return {};
  const fields = (
    <>
      <EditButton draft={draft} original={original} label="Edit the plan" />
      {isOpen && <PlanEditor field={text} problems={found.length > 0 ? found : refused} />}
    </>
  );
  if (!isOpen || text.value === original) return { fields };
  return { fields, edit: () => planOf(text.value), label: 'Run the edited plan' };
}

function callEdit({ subject: { command, args }, remembers }: GateView, draft: Draft): Editing {
  const isCommand = typeof command === 'string';
  const original = isCommand ? command : textOf(args);
  const [isOpen, text, remember] = [
    draft.read('editing') !== '',
    draft.field('text'),
    draft.check('remember'),
  ];
  const fields = (
    <>
      <div className="heading">
        <EditButton
          draft={draft}
          original={original}
          label={isCommand ? 'Edit the command' : 'Edit the arguments'}
        />
        {remembers && !isOpen && (
          <label className="check">
            <input type="checkbox" {...remember} />
            Allow {visible(remembers)} for the rest of this run
          </label>
        )}
      </div>
      {isOpen && <TextArea label={isCommand ? 'Command' : 'Arguments (JSON)'} {...text} />}
    </>
  );
  if (!isOpen || text.value === original)
    return { fields, remember: (!isOpen && remember.checked) || undefined };
  const edit = (): Json => (isCommand ? { command: text.value } : parseJson('The edit', text.value));
  return { fields, edit, label: 'Allow as edited' };
}

/** Only what changed is sent: a limit in dollars that a person sets stops a model with no price. */
function budgetEdit({ subject }: GateView, draft: Draft): Editing {
  const [budget, spent] = [subject.budget, subject.spent].map((part) => (isObject(part) ? part : {}));
  const limits = Object.entries(LIMIT_NAMES).flatMap(([name, label]) => {
    const [limit, used] = [budget?.[name], spent?.[name]];
    return limit === undefined
      ? []
      : { name, label, used, was: textOf(limit), ...draft.field(name, textOf(limit)) };
  });
  const changed = limits.filter(({ value, was }) => value.trim() !== '' && value.trim() !== was);
  const fields = (
    <div className="pair">
      {limits.map(({ name, label, used, was, ...field }) => (
        <label key={name}>
          {label}
          <input
            {...field}
            {...(name !== 'duration' && { type: 'number', min: 0, step: name === 'usd' ? 'any' : 1 })}
          />
          <small>
            {typeof used === 'number' && `${name === 'usd' ? dollars(used) : used.toLocaleString('en')} used`}
            {typeof used === 'number' && field.value !== was && ', '}
            {field.value !== was && `was ${was}`}
          </small>
        </label>
      ))}
    </div>
  );
  const edit = (): JsonObject =>
    Object.fromEntries(
      changed.map(({ name, value }) => [name, name === 'duration' ? value.trim() : Number(value)]),
    );
  return { fields, edit, lacks: changed.length === 0 ? 'Change a limit first.' : undefined };
}

/** The form for a gate's `fields`. Once an approval has fixed the answers, it gives those. */
function useAnswers({ fields, answers }: GateView, draft: Draft): Editing {
  // Answers that arrive while this person is typing their own must not be approved by the click meant for those.
  const [cameLate] = useState(answers === undefined);
  if (!fields) return {};
  if (!answers)
    return { fields: <InputFields of={fields} draft={draft} />, edit: () => valuesOf(fields, draft) };
  const read = draft.check('haveRead');
  const check = cameLate && (
    <label className="check">
      <input type="checkbox" {...read} />
      Someone has just fixed these answers, and I have read them
    </label>
  );
  const lacks = cameLate && !read.checked ? 'Read the answers first.' : undefined;
  return { fields: check, edit: () => answers, label: 'Approve these answers', lacks };
}
