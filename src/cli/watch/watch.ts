import { pause } from '../../client/transport.js';
import type { LogPiece } from '../../core/view/records.js';
import type { RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { unpricedText } from '../describe-cost.js';
import { howToSend } from '../describe-run.js';
import { EXIT } from '../failure.js';
import { isScreen, note, print, printJson } from '../output.js';
import { leaveBookmark, readBookmark } from './bookmark.js';
import { CancelOnExit } from './cancel-on-exit.js';
import { checklist, checklistDisplay } from './checklist.js';
import { GateHandler } from './gates.js';
import { LiveRun } from './live-run.js';
import { LogLines } from './log-lines.js';
import { reportOutcome } from './outcome.js';
import { plainDisplay } from './plain.js';
import { Tails } from './tails.js';

export interface WatchOptions {
  detach?: boolean;
  wait?: boolean;
  yes?: boolean;
  logs?: boolean;
  cancelOnExit?: boolean;
}

const FRAME_MS = 80;
const BRIEFLY = { columns: 160, rows: 16 };
/** How often a running command's last lines are shown. */
const TAIL_MS = { screen: 700, plain: 5000 };

/**
 * Shows a run until it ends, only gates remain or Ctrl-C is pressed, then reports it and sets the exit status.
 * What it tells begins after event number `after`. It takes a start that is under way, which a signal must not orphan.
 */
export async function watch(
  context: Context,
  starting: RunView | Promise<RunView>,
  options: WatchOptions,
  after = 0,
): Promise<void> {
  const exit = options.cancelOnExit ? new CancelOnExit(context) : undefined;
  const first = await starting;
  const unpriced = new Set(first.endedAt === null ? await sayModels(context, first) : []);
  if (options.detach) {
    await leaveBookmark(context, first, after);
    if (context.json) printJson(first);
    else print(first.id);
    if (!context.json) note(`Follow it: ${context.hint('follow', [first.id])}`);
    return;
  }
  const detach = new AbortController();
  const interrupt = (): void => detach.abort();
  // It stays on during the report, because npm delivers each Ctrl-C twice.
  if (!exit) process.on('SIGINT', interrupt);
  const shown = new AbortController();
  const signal = AbortSignal.any([detach.signal, shown.signal]);
  const run = await show(context, first, { ...options, after, signal, exit, unpriced }).finally(() =>
    shown.abort(),
  );
  await leaveBookmark(context, run, run.seq);
  if (!detach.signal.aborted) {
    process.off('SIGINT', interrupt);
    const status = await reportOutcome(context, run);
    // A cancel may come too late.
    const endedByItself = run.status === 'completed' || run.status === 'failed';
    context.exitStatus = endedByItself ? status : (exit?.status ?? status);
    return;
  }
  note(`\nDetached from run ${run.id}, which goes on.`);
  note(`  ${context.hint('follow', [run.id])}\n  ${context.hint('cancel', [run.id])}`);
  if (context.json) printJson(run);
  context.exitStatus = EXIT.interrupted;
}

/** Watches a run from where this shell left it. Any other begins with the present state, or with `all` at the start. */
export async function follow(
  context: Context,
  id: string,
  options: WatchOptions & { all?: boolean },
): Promise<void> {
  const run = await (await context.client()).get(id);
  const after = options.all ? 0 : await readBookmark(context, run);
  // On a terminal, the checklist is the present state.
  if (after === undefined && !isScreen(process.stderr))
    for (const { text } of checklist(run, BRIEFLY, undefined, howToSend(context, run))) note(text);
  await watch(context, run, options, after ?? run.seq);
}

/**
 * Models that a key alone has chosen are named, since nothing that the user wrote names them.
 * If the run may call a model, it warns of those in the tiers that have no price, and gives their names.
 */
async function sayModels(context: Context, { goal, steps }: RunView): Promise<string[]> {
  const client = await context.client();
  // The run has started, and must be shown even if this fails.
  const listing = await client.models().catch(() => undefined);
  if (listing?.chosenBy === 'key') note(listing.choice, 'dim');
  if (!listing || (goal === null && !steps.some(({ type }) => type === 'agent'))) return [];
  const names = [...new Set(listing.items.flatMap(({ name, usdPerMtok }) => (usdPerMtok ? [] : name)))];
  if (names.length > 0) note(unpricedText(names), 'yellow');
  return names;
}

async function show(
  context: Context,
  first: RunView,
  {
    wait = false,
    yes = false,
    logs = false,
    after,
    signal,
    exit,
    unpriced,
  }: WatchOptions & { after: number; signal: AbortSignal; exit?: CancelOnExit; unpriced: Set<string> },
): Promise<RunView> {
  const client = await context.client();
  const onScreen = isScreen(process.stderr);
  const display = onScreen
    ? checklistDisplay(context, process.stderr, after)
    : plainDisplay(context, first, after);
  const tails = new Tails(client, onScreen ? TAIL_MS.screen : TAIL_MS.plain);
  const gates = new GateHandler(context, client, display, { yes, signal });
  const backoffs = new Set<string>();
  const lines = new LogLines((text) => display.add(text));
  const pieces = logs ? { after, onPiece: (piece: LogPiece) => lines.add(piece) } : undefined;
  const live = new LiveRun(client, first, { signal, logs: pieces }, (event) => {
    lines.event(event);
    if (event.type === 'model.backing_off' && event.seq > after) backoffs.add(event.until);
    display.event(event);
    // A step may name a model that is in no tier.
    if (
      event.type === 'model.called' &&
      event.usd === null &&
      event.seq > after &&
      !unpriced.has(event.model)
    ) {
      unpriced.add(event.model);
      display.add(unpricedText([event.model]));
    }
    gates.event(event);
  });
  signal.addEventListener('abort', () => gates.withdraw());
  const ended = new AbortController();
  const frameCut = AbortSignal.any([signal, ended.signal]);
  void live.done.then(() => {
    gates.withdraw();
    ended.abort();
  });
  exit?.guard(first.id, (text, colour) => display.say(text, colour));
  if (!logs) void tails.keepCurrent(() => live.view(), signal);

  let told = new Set<string>();
  while (!signal.aborted) {
    const run = live.view();
    // A notice is about the present, so it follows the earlier events.
    const notices = live.caughtUp ? live.notices : [];
    for (const { message, until } of notices) {
      // A model's backoff is an event, and is shown as one.
      const shown = until !== undefined && backoffs.has(until);
      if (!shown && !told.has(message)) display.say(message, 'yellow');
    }
    told = new Set(notices.map(({ message }) => message));
    if (live.ended) lines.end();
    display.draw(run, live.caughtUp ? tails : undefined);
    if (live.ended) return run;
    const gatesStand = !exit?.outdates(run);
    if (gatesStand && live.caughtUp && (await gates.handleNext(() => live.view()))) continue;
    if (gatesStand && !wait && gates.stuck(run)) {
      // A decision may have arrived that the events have not brought yet.
      const latest = await client.get(run.id);
      if (gates.stuck(latest) && latest.seq === run.seq && !exit?.outdates(latest)) return latest;
    }
    await pause(FRAME_MS, frameCut);
  }
  lines.end();
  display.release();
  return live.view();
}
