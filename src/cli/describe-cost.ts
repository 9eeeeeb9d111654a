import type { ModelUsage, RunView } from '../core/view/schema.js';
import { indent, oneLine, plural, table } from './text.js';

const MOST_STEPS = 10;

export function money(usd: number | null): string {
  if (usd === null) return 'cost unknown';
  return `$${usd.toFixed(usd > 0 && usd < 0.0001 ? 6 : 4)}`;
}

export function unpricedText(models: string[]): string {
  const why = `No price is known for ${models.join(', ')}, so the limit in dollars cannot count such calls`;
  return oneLine(`warning: ${why}. Give usdPerMtok under "catalog" in the config.`, 500);
}

/** What the run's model calls cost: in all, by model and by step. Undefined if it made none. */
export function describeCost({ usage, steps }: RunView): string | undefined {
  if (usage.modelCalls === 0) return undefined;
  const paying = steps
    .flatMap(({ id, usage: own }) => (own ? [{ id, ...own }] : []))
    .sort((a, b) => (b.usd ?? 0) - (a.usd ?? 0) || b.tokens - a.tokens);
  const [shown, hidden] = [paying.slice(0, MOST_STEPS), paying.slice(MOST_STEPS)];
  const rest = combine(usage, paying, -1);
  const rows = [
    ...Object.entries(usage.byModel).map(([name, part]) => row(`model ${name}`, part)),
    ...shown.map((part) => row(`step ${part.id}`, part)),
  ];
  if (hidden.length > 0) {
    const others = combine({ usd: 0, tokens: 0, modelCalls: 0 }, hidden, 1);
    rows.push(row(plural(hidden.length, 'more step'), others));
  }
  if (rest.modelCalls > 0) rows.push(row('planning and other calls', rest));
  const lines = [`Usage: ${cells(usage).join(', ')}`, indent(table(rows))];
  if (usage.unconfirmedUsd > 0)
    lines.push(`  Calls whose outcome is unknown are counted at their most: ${money(usage.unconfirmedUsd)}.`);
  return lines.join('\n');
}

function row(label: string, usage: ModelUsage): string[] {
  return [oneLine(label, 70), ...cells(usage)];
}

function cells({ usd, tokens, modelCalls }: ModelUsage): string[] {
  return [money(usd), plural(tokens, 'token'), plural(modelCalls, 'model call')];
}

function combine(start: ModelUsage, parts: ModelUsage[], sign: 1 | -1): ModelUsage {
  return parts.reduce(
    (sum, { usd, tokens, modelCalls }) => ({
      usd: sum.usd === null || usd === null ? null : Math.max(0, sum.usd + sign * usd),
      tokens: sum.tokens + sign * tokens,
      modelCalls: sum.modelCalls + sign * modelCalls,
    }),
    start,
  );
}
