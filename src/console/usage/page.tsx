import type { ReactNode } from 'react';
import type { UsageReport } from '../../core/api/usage.js';
import { useAddress } from '../address.js';
import { useTicks } from '../data/clock.js';
import { type Loaded, useAsk, useTopic } from '../data/queries.js';
import { Choices, Period, periodOf } from '../filters.js';
import { count } from '../format.js';
import { Await, Empty, Title } from '../parts.js';
import { BarChart, costOf, DayChart, labelOf, type Measure } from './charts.js';

const GROUPINGS: UsageReport['by'][] = ['day', 'flow', 'model', 'caller'];
const MEASURES: Measure[] = ['dollars', 'tokens'];
const REFRESH_SECONDS = 30;

/**
 * A report reads every run of its period, so it is made again at once only when a recent run's spending has changed.
 * Nothing announces the calls of the gateway or of older runs.
 */
function useUsage(by: UsageReport['by'], isShown = true): Loaded<UsageReport> {
  const period = periodOf(useAddress().query);
  const { data: recent, error } = useTopic('runs', { limit: 25 });
  const calls = recent?.items.reduce((sum, { usage }) => sum + usage.modelCalls, 0);
  return useAsk(['usage', by, period], (client) => client.usage({ by, ...period }), {
    version: `${calls} ${useTicks(REFRESH_SECONDS)}`,
    enabled: isShown && (recent ?? error) !== undefined,
  });
}

export function UsagePage(): ReactNode {
  const days = useUsage('day');
  return (
    <>
      <div className="heading page-title">
        <Title>Usage</Title>
        <div className="controls end">
          <Period />
        </div>
      </div>
      <Await of={days}>
        {(report) =>
          report.items.length === 0 ? (
            <Empty title="No model was called in this period" />
          ) : (
            <Report days={report} />
          )
        }
      </Await>
    </>
  );
}

function Report({ days }: { days: UsageReport }): ReactNode {
  const { query } = useAddress();
  const { total, gatewayScope } = days;
  const by = GROUPINGS.find((name) => name === query.get('by')) ?? 'day';
  const measure =
    MEASURES.find((name) => name === query.get('in')) ?? (total.knownUsd > 0 ? 'dollars' : 'tokens');
  const reports = {
    day: { data: days },
    flow: useUsage('flow'),
    model: useUsage('model'),
    caller: useUsage('caller', by === 'caller'),
  };
  return (
    <>
      <section className="card stack tight" aria-label="By day">
        <div className="heading">
          <p className="figure">
            <b>{costOf(total)}</b>{' '}
            <span className="muted">
              for {count(total.tokens, 'token')} in {count(total.modelCalls, 'call')}
            </span>
          </p>
          <small className="muted end">
            <i className="swatch model-0" /> Runs <i className="swatch model-1" /> Gateway
          </small>
          <Choices label="Chart in" name="in" values={MEASURES} chosen={measure} />
        </div>
        <DayChart of={days} measure={measure} />
      </section>
      <div className="figures">
        <Ranking by="flow" of={reports.flow} measure={measure} />
        <Ranking by="model" of={reports.model} measure={measure} />
      </div>
      <Choices label="Group by" name="by" values={GROUPINGS} chosen={by} />
      <section className="card" aria-label="Table" tabIndex={0}>
        <Await of={reports[by]}>{(report) => <UsageTable {...report} />}</Await>
      </section>
      <p className="muted">
        Days are in UTC.
        {total.uncountedCalls > 0 &&
          ` Not in these sums: ${count(total.uncountedCalls, 'gateway call')} that reported no usage.`}
        {gatewayScope === 'own' && ' Of the gateway’s calls, only yours are counted.'}
      </p>
    </>
  );
}

function Ranking({
  by,
  of,
  measure,
}: {
  by: UsageReport['by'];
  of: Loaded<UsageReport>;
  measure: Measure;
}): ReactNode {
  return (
    <section className="card stack tight" aria-label={`By ${by}`}>
      <h2>By {by}</h2>
      <Await of={of}>{(report) => <BarChart of={report} measure={measure} />}</Await>
    </section>
  );
}

function UsageTable({ by, items, total }: UsageReport): ReactNode {
  return (
    <table className="sums">
      <thead>
        <tr>
          {[by, 'Cost', 'In runs', 'In the gateway', 'Tokens', 'Calls'].map((title) => (
            <th key={title} scope="col" className={title === by ? 'capital' : undefined}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((item) => (
          <Row key={item.key ?? ''} label={labelOf(item.key, by)} sum={item} />
        ))}
      </tbody>
      <tfoot>
        <Row label="Total" sum={total} />
      </tfoot>
    </table>
  );
}

function Row({ label, sum }: { label: string; sum: UsageReport['total'] }): ReactNode {
  return (
    <tr>
      <th scope="row">{label}</th>
      <td>{costOf(sum)}</td>
      <td>{costOf(sum.runs)}</td>
      <td>{costOf(sum.gateway)}</td>
      <td>{sum.tokens.toLocaleString('en')}</td>
      <td>{sum.modelCalls.toLocaleString('en')}</td>
    </tr>
  );
}
