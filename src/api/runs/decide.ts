import { RequestError, type RequestErrorKind } from '../../core/api/request-error.js';
import type { DecideRequest } from '../../core/api/requests.js';
import { canonical } from '../../core/json.js';
import { objectionToAnswers } from '../../core/run/gates/approval.js';
import type { Decision } from '../../core/run/gate-state.js';
import { clip } from '../../core/text.js';
import { APPROVAL_COMMENT_CHARS, type Objection } from '../../core/view/quorum.js';
import type { GateView, RunView } from '../../core/view/schema.js';
import type { RunsDeps } from './deps.js';
import type { EventLog } from './event-log.js';
import {
  answersIn,
  foreseeDecisions,
  foreseeObjection,
  markPending,
  type Pending,
  withPending,
} from './pending.js';
import { awaitAnswer } from './read.js';
import { signalRun } from './signal.js';
import type { Reading } from './timeline.js';

type Answer = { applied: boolean; gate: GateView };

const REFUSALS: Record<Objection['why'], RequestErrorKind> = {
  malformed: 'invalid',
  invalid_edit: 'invalid',
  not_an_approver: 'forbidden',
  not_open: 'conflict',
  already_decided: 'conflict',
  already_counted: 'conflict',
  other_answers: 'conflict',
  expired: 'conflict',
};

/** The workflow is the judge. What it would certainly ignore is refused here, with or without a worker. */
export async function decideGate(
  deps: RunsDeps,
  id: string,
  gateId: string,
  request: DecideRequest,
  by: string,
): Promise<Answer> {
  const { reading, gate: shown, partial, foreseen, final } = await awaitTurn(deps, id, gateId);
  // The gate was seen open, even if this machine's clock is behind Temporal's.
  const atMs = Math.max(Date.now(), Date.parse(shown.openedAt));
  const edit = request.decision === 'reject' ? (request.edit ?? undefined) : request.edit;
  const mine: Decision = {
    gate: gateId,
    decision: request.decision,
    comment: request.comment ?? null,
    edit,
    remember: request.remember === true || undefined,
    by,
    atMs,
  };
  if (shown.status !== 'open' || isCounted(shown, mine)) return repeatOf(shown, mine);
  const recorded = [...partial, final].find((pending) => pending && isSame(pending, mine));
  if (recorded) return { applied: false, gate: withPending(shown, recorded) };
  const objection = await foreseeObjection(deps, reading, foreseen, mine);
  if (objection) throw refusal(objection);
  if (final) throw toldOf(final);

  const payload = {
    gate: gateId,
    ...request,
    edit,
    remember: mine.remember,
    by,
    at: new Date(atMs).toISOString(),
  };
  const { answer: verdict, latest } = await signalRun(deps, id, {
    log: reading.log,
    name: 'decide',
    payload,
  });
  const gate = gateIn(latest.view(), gateId);
  if (isCounted(gate, mine)) return { applied: true, gate };
  if (verdict?.type === 'decision.ignored' && verdict.why !== 'already_decided') throw refusal(verdict);
  if (verdict && verdict.type !== 'decision.ignored') return { applied: true, gate };
  return gate.status === 'open' ? unanswered(deps, id, gate, mine) : repeatOf(gate, mine);
}

interface Standing extends Pending {
  reading: Reading;
  gate: GateView;
}

async function readGate(deps: RunsDeps, id: string, gateId: string): Promise<Standing> {
  const reading = await deps.timelines.of(id).read();
  const gate = gateIn(reading.log.view(), gateId);
  return { reading, gate, ...(await foreseeDecisions(deps, reading, gate)) };
}

/** The gate once a worker has judged the decisions before this one, or has been found missing. */
async function awaitTurn(deps: RunsDeps, id: string, gateId: string): Promise<Standing> {
  for (;;) {
    const standing = await readGate(deps, id, gateId);
    if (!standing.final && standing.partial.length === 0) return standing;
    const { log } = standing.reading;
    const { seq } = log;
    const moved = (each: EventLog): boolean =>
      each.after(seq).some((event) => 'gate' in event && event.gate === gateId);
    if (!moved(await awaitAnswer(deps, id, log, moved))) return readGate(deps, id, gateId);
  }
}

/** Two processes may each have found the gate undecided. The history says whose signal came first. */
async function unanswered(deps: RunsDeps, id: string, shown: GateView, mine: Decision): Promise<Answer> {
  // The signal is recorded, whatever has happened to the store or to Temporal since.
  const standing = await markPending(deps, id)
    .then(() => readGate(deps, id, shown.id))
    .catch(() => undefined);
  const { gate = shown, partial = [], final = mine } = standing ?? {};
  if (gate.status !== 'open' || isCounted(gate, mine)) return repeatOf(gate, mine);
  const pending = partial.find((each) => isSame(each, mine)) ?? final;
  // Behind an edit that a worker may yet refuse, this decision could still apply.
  if (!isSame(pending, mine) && pending.edit === undefined) throw toldOf(pending);
  return { applied: false, gate: withPending(gate, pending) };
}

function refusal({ why, message, errors }: Objection): RequestError {
  return new RequestError(REFUSALS[why], message, errors);
}

function toldOf({ gate, decision, by, edit, atMs }: Decision): RequestError {
  const what =
    decision === 'reject' ? 'a rejection' : edit === undefined ? 'an approval' : 'an approval with an edit';
  const whose = `${by === null ? '' : ` by ${by}`}, made at ${new Date(atMs).toISOString()}`;
  return new RequestError(
    'conflict',
    `Gate ${gate} already has ${what}${whose}. A worker judges it as soon as one is running.`,
  );
}

type Essence = Pick<Decision, 'decision' | 'by' | 'comment' | 'edit' | 'remember'>;

function isSame(a: Essence, b: Essence): boolean {
  const textOf = ({ decision, by, comment, edit, remember }: Essence): string =>
    canonical({ decision, by, comment, edit, remember });
  return textOf(a) === textOf(b);
}

function gateIn(run: RunView, id: string): GateView {
  const gate = run.gates.find((each) => each.id === id);
  if (gate) return gate;
  const step = run.steps.find((each) => each.id === id && each.type === 'approval');
  if (step) {
    const why = step.endedAt === null ? 'has not opened yet' : `never opened: its step is ${step.status}`;
    throw new RequestError('conflict', `Gate ${id} of run ${run.id} ${why}.`);
  }
  const open = run.gates.filter((each) => each.status === 'open').map((each) => each.id);
  const hint = open.length > 0 ? `Open: ${open.slice(0, 20).join(', ')}.` : 'None is open.';
  throw new RequestError('not_found', `Run ${run.id} has no gate "${id}". ${hint}`);
}

/** Whether this very approval is one of those that a gate with a quorum has counted. */
function isCounted(gate: GateView, mine: Decision): boolean {
  const comment = mine.comment && clip(mine.comment, APPROVAL_COMMENT_CHARS);
  return (
    mine.decision === 'approve' &&
    gate.approvals?.some((one) => one.by === mine.by && one.comment === comment) === true &&
    (gate.fields ? !objectionToAnswers(gate, answersIn(gate, mine)) : (mine.edit ?? null) === null)
  );
}

/** A decision that comes again stands only if the gate has counted it, or was ended by it. */
function repeatOf(gate: GateView, mine: Decision): Answer {
  const { status, decidedBy: by, comment, edit, remember } = gate;
  const decision = status === 'approved' ? 'approve' : status === 'rejected' ? 'reject' : undefined;
  if (isCounted(gate, mine) || (decision && isSame({ decision, by, comment, edit, remember }, mine)))
    return { applied: true, gate };
  const who = gate.decidedBy === null ? '' : ` by ${gate.decidedBy}`;
  throw new RequestError('conflict', `Gate ${gate.id} is already ${gate.status}${who}.`);
}
