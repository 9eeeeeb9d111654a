import type { ReactNode } from 'react';
import type { UsageReport, UsageSum } from '../../core/api/usage.js';
import { dollars, oneLine } from '../format.js';

export type Measure = 'dollars' | 'tokens';
type Item = UsageReport['items'][number];

const DAY_MS = 86_400_000;
const DAYS = { least: 14, most: 90 };
const MOST_BARS = 8;

const amountOf = (sum: UsageSum, measure: Measure): number =>
  measure === 'dollars' ? sum.knownUsd : sum.tokens;

function amountText(amount: number, measure: Measure): string {
  return measure === 'dollars' ? dollars(amount) : amount.toLocaleString('en', { notation: 'compact' });
}

export function labelOf(key: string | null, by: UsageReport['by']): string {
  return oneLine(key ?? (by === 'flow' ? '(no flow)' : '(not recorded)'));
}

/** One column a day, idle days included, up to the period's end. The table has the same figures as text. */
export function DayChart({
  of: { items, since, until },
  measure,
}: {
  of: UsageReport;
  measure: Measure;
}): ReactNode {
  const dayOf = (ms: number): number => Math.floor(ms / DAY_MS);
  const byDay = new Map(items.map((item) => [dayOf(Date.parse(item.key ?? '')), item]));
  const last = dayOf(Math.min(Date.now(), until ? Date.parse(until) - 1 : Infinity));
  const earliest = since ? dayOf(Date.parse(since)) : Math.min(...byDay.keys(), last - DAYS.least + 1);
  const first = Math.max(earliest, last - DAYS.most + 1);
  const days = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const amountOn = (day: number): number => {
    const item = byDay.get(day);
    return item ? amountOf(item, measure) : 0;
  };
  const highest = Math.max(0, ...days.map(amountOn));
  const dateOf = (day: number): string =>
    new Date(day * DAY_MS).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' });
  const summary = `${measure} for each day from ${dateOf(first)} to ${dateOf(last)}, at most ${amountText(highest, measure)}`;
  return (
    <>
      <div className="columns" role="img" aria-label={summary}>
        <small className="muted">{amountText(highest, measure)}</small>
        {days.map((day) => (
          <div key={day} title={`${dateOf(day)}: ${amountText(amountOn(day), measure)}`}>
            <Parts of={byDay.get(day)} measure={measure} whole={highest} />
          </div>
        ))}
      </div>
      <small className="heading muted">
        {dateOf(first)}
        {first > earliest && ' (earlier days are in the table)'}
        <span className="end">{dateOf(last)}</span>
      </small>
    </>
  );
}

export function BarChart({ of: { items, by }, measure }: { of: UsageReport; measure: Measure }): ReactNode {
  const sorted = items.toSorted((a, b) => amountOf(b, measure) - amountOf(a, measure));
  const highest = Math.max(0, ...sorted.map((item) => amountOf(item, measure)));
  return (
    <ul className="bars">
      {sorted.slice(0, MOST_BARS).map((item) => (
        <li key={item.key ?? ''}>
          <span className="clip">{labelOf(item.key, by)}</span>
          <span className="number">
            {measure === 'dollars' ? costOf(item) : amountText(item.tokens, measure)}
          </span>
          <div>
            <Parts of={item} measure={measure} whole={highest} />
          </div>
        </li>
      ))}
      {sorted.length > MOST_BARS && (
        <li className="muted">The table has {sorted.length - MOST_BARS} more.</li>
      )}
    </ul>
  );
}

function Parts({ of: item, measure, whole }: { of?: Item; measure: Measure; whole: number }): ReactNode {
  return [item?.runs, item?.gateway].map((sum, index) => {
    const amount = sum ? amountOf(sum, measure) : 0;
    return (
      amount > 0 && (
        <span key={index} className={`model-${index}`} style={{ flexBasis: `${(100 * amount) / whole}%` }} />
      )
    );
  });
}

export function costOf({ usd, knownUsd, modelCalls }: UsageSum): string {
  if (modelCalls === 0) return '–';
  if (usd !== null) return dollars(usd);
  return knownUsd > 0 ? `${dollars(knownUsd)} + unknown` : 'unknown';
}
