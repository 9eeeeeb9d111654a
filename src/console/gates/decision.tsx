import { type MouseEvent, type ReactNode, useId } from 'react';
import type { InboxGate } from '../../core/api/listings.js';
import type { DecideRequest } from '../../core/api/requests.js';
import { isObject } from '../../core/json.js';
import { whyNotCounted } from '../../core/view/quorum.js';
import { useDraft } from '../data/drafts.js';
import { hasStatus, useAction } from '../data/queries.js';
import { problemsOf } from '../messages.js';
import { Alert } from '../parts.js';
import { useService } from '../session.js';
import type { Attempt } from './attempt.js';
import { type Choice, choicesOf } from './choices.js';
import { useEditing } from './edits.js';

interface Props {
  /** Of the card's draft. */
  name: string;
  gate: InboxGate;
  isSteady: boolean;
  onAttempt: (attempt: Attempt | undefined) => void;
}

export function Decision({ name, gate, isSteady, onAttempt }: Props): ReactNode {
  const id = useId();
  const action = useAction();
  const draft = useDraft(name);
  const editing = useEditing(gate, draft, problemsOf(action.failure));
  const uncounted = whyNotCounted(gate, useService().caller.name);
  const comment = draft.read('comment').trim();
  const choices = choicesOf(gate).filter((each) => !uncounted || each.id === 'reject');
  const revises = choices.some((each) => each.id === 'revise');

  function requestOf({ id: choice, silent }: Choice): DecideRequest {
    const said = { comment: (!silent && comment) || undefined };
    if (choice === 'reject' || choice === 'revise') return { decision: 'reject', ...said };
    const edit = editing.edit?.();
    if (choice === 'approve') return { decision: 'approve', ...said, edit, remember: editing.remember };
    return {
      decision: 'approve',
      ...said,
      edit: { outcome: choice, ...(choice === 'happened' && isObject(edit) && edit) },
    };
  }

  function button(choice: Choice): ReactNode {
    const approves = choice.id === 'approve';
    const label = (approves && editing.label) || choice.label;
    const lacks = approves
      ? editing.lacks
      : choice.id === 'revise' && !comment && 'Say what should change first.';
    const decide = action.submit(async (client) => {
      const request = requestOf(choice);
      const attempt = { choice: choice.id, label };
      onAttempt(attempt);
      try {
        const answer = await client.decide(gate.run, gate.id, request);
        draft.clear();
        onAttempt({ ...attempt, gate: answer.gate });
      } catch (error) {
        if (!hasStatus(error, 0))
          onAttempt(hasStatus(error, 409) ? { ...attempt, isRefused: true } : undefined);
        throw error;
      }
    });
    function pressed(event: MouseEvent<HTMLButtonElement>): void {
      // A key has no place on the page, so it cannot miss.
      if (lacks || (event.detail > 0 && !isSteady)) return;
      if (!approves || event.currentTarget.form?.reportValidity()) decide(event);
    }
    const isUsual = revises && comment ? choice.id === 'revise' : approves;
    return (
      <div key={choice.id}>
        <button
          type="button"
          className={choice.id === 'reject' ? 'danger' : isUsual ? 'primary' : undefined}
          aria-disabled={action.busy || Boolean(lacks) || !isSteady}
          aria-describedby={id + choice.id}
          onClick={pressed}
        >
          {label}
        </button>
        <small id={id + choice.id} className="muted">
          {choice.does}
          {lacks && ` ${lacks}`}
          {choice.silent && comment && ' What you typed is not sent.'}
        </small>
      </div>
    );
  }

  const prompt =
    gate.kind === 'question' ? 'Your answer' : revises ? 'What should change?' : 'Comment (optional)';
  return (
    <form className="stack" onChange={action.amend} onSubmit={(event) => event.preventDefault()}>
      {uncounted ? (
        <p className="muted">This waits for someone else. You can still reject.</p>
      ) : (
        editing.fields
      )}
      <textarea
        {...draft.field('comment')}
        className="comment"
        rows={1}
        aria-label={gate.kind === 'question' ? 'Your answer' : 'Comment'}
        placeholder={prompt}
      />
      <div className="decide">{choices.map(button)}</div>
      <Alert>{action.error}</Alert>
    </form>
  );
}
