// Controls whose values live in the address. Each change goes back to the first page of results.
import { type InputHTMLAttributes, type ReactNode, useEffect, useState } from 'react';
import { Link } from 'react-router';
import { useAddress } from './address.js';
import { useSettled } from './data/clock.js';

/** One value of the query, chosen by links. An empty value reads "all". */
export function Choices({
  label,
  name,
  values,
  chosen,
}: {
  label: string;
  name: string;
  values: readonly string[];
  chosen: string;
}): ReactNode {
  const address = useAddress();
  return (
    <nav aria-label={label}>
      {values.map((value) => (
        <Link
          key={value}
          to={address.withQuery({ [name]: value, after: [] })}
          aria-current={value === chosen}
          className="capital"
          preventScrollReset
        >
          {value || 'all'}
        </Link>
      ))}
    </nav>
  );
}

/** The address follows once typing pauses. */
export function FilterField({
  name,
  ...input
}: { name: string } & InputHTMLAttributes<HTMLInputElement>): ReactNode {
  const address = useAddress();
  const given = address.query.get(name) ?? '';
  const [text, setText] = useState(given);
  const settled = useSettled(text);
  useEffect(() => {
    if (given !== settled) setText(given);
  }, [given]);
  useEffect(() => {
    if (settled !== given) address.replace({ [name]: settled, after: [] });
  }, [settled]);
  return <input {...input} value={text} onChange={({ target }) => setText(target.value)} />;
}

export function Period(): ReactNode {
  const { query } = useAddress();
  return Object.entries({ since: 'Since', until: 'Before' }).map(([name, label]) => (
    <label key={name} className="inline" title="A date means its start in UTC">
      {label}
      {/* A date field would hide a time, or a duration such as 7d, that the address gave. */}
      <FilterField name={name} type={/^(\d{4,}-\d\d-\d\d)?$/.test(query.get(name) ?? '') ? 'date' : 'text'} />
    </label>
  ));
}

export function periodOf(query: URLSearchParams): { since?: string; until?: string } {
  return { since: query.get('since') || undefined, until: query.get('until') || undefined };
}
