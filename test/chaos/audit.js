import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { readText } from '../../scripts/checkout.js';

export function readLedger(site, run) {
  const lines = (readText(join(site.workspace, 'ledgers', run.id)) ?? '').split('\n').filter(Boolean);
  return lines.map((line) => line.split(' ')).map(([what, name, key]) => ({ what, name, key }));
}

/** Compares what a run's commands wrote down with what its scenario expects. Yields `[kind, message]`. */
export function* auditLedger({ scenario, exposures }, ledger) {
  const namesOf = (what) => ledger.filter((line) => line.what === what).map((line) => line.name);
  const count = (names, name) => names.filter((other) => other === name).length;
  const [effects, begun] = [namesOf('effect'), namesOf('begin')];

  for (const name of new Set([...scenario.effects, ...effects])) {
    const [times, wanted] = [count(effects, name), count(scenario.effects, name)];
    if (times > wanted) yield ['repeated_effect', `${name} took effect ${times} times, not ${wanted}`];
    if (times < wanted) yield ['missing_effect', `${name} took effect ${times} times, not ${wanted}`];
  }
  for (const name of new Set(begun)) {
    const [times, lost] = [count(begun, name), count(exposures, name.split('@')[0])];
    if (times > Math.max(1, count(scenario.effects, name)) + lost)
      yield ['restarted_command', `${name} began ${times} times, and lost ${lost} supervisors`];
  }
  for (const what of ['effect', 'call']) {
    // The key of an effect is its idempotency key, and that of a tool's call is the worker's process.
    const marks = ledger.filter((line) => line.what === what).map(({ name, key }) => `${name} ${key}`);
    for (const mark of new Set(marks))
      if (count(marks, mark) > 1)
        yield ['repeated_effect', `the ledger has "${what} ${mark}" more than once`];
  }
  for (const name of namesOf('overlap')) yield ['two_copies', `${name} began beside a living copy`];
  if (namesOf('intrusion').length > 0) yield ['shared_key', 'it began while another run held its key'];
  for (const names of scenario.order) {
    const found = effects.filter((name) => names.includes(name));
    if (found.length === names.length && !isDeepStrictEqual(found, names))
      yield ['wrong_order', `the effects came as ${found.join(', ')}`];
  }
}

/** Checks the run's end, and the events that arrived through the kills against an unbroken reading. */
export function* auditRun({ scenario, events }, view, reread) {
  const ending = Object.fromEntries(Object.keys(scenario.ending).map((key) => [key, view[key]]));
  if (!isDeepStrictEqual(ending, scenario.ending)) {
    yield ['wrong_ending', `it ended as ${JSON.stringify({ ...ending, error: view.error })}`];
  }
  const gap = events.findIndex((event, index) => event.seq !== index + 1);
  if (gap >= 0) yield ['event_gap', `event ${gap + 1} has the number ${events[gap].seq}`];
  else if (events.length !== view.seq) yield ['event_gap', `${events.length} of ${view.seq} events arrived`];
  else if (!isDeepStrictEqual(events, reread)) yield ['event_gap', 'a second reading gives other events'];
  for (const { step, error } of events.filter((event) => event.type === 'undo.failed')) {
    yield ['wrong_ending', `the undo of ${step} failed: ${error.message}`];
  }
  for (const message of scenario.audit?.(view, events) ?? []) yield ['wrong_ending', message];
}
