import { useState, type ReactNode } from 'react';
import { isObject } from '../core/json.js';
import { useAddress } from './address.js';
import { useAsk } from './data/queries.js';
import { FilterField } from './filters.js';
import { textOf } from './format.js';
import { Await, Badge, Title } from './parts.js';

type Node = Record<string, unknown>;

const nodeOf = (value: unknown): Node => (isObject(value) ? value : {});
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const entriesOf = (value: unknown): [string, Node][] =>
  Object.entries(nodeOf(value)).map(([name, part]) => [name, nodeOf(part)]);

export function ApiPage(): ReactNode {
  const document = useAsk(['openapi'], (client) => client.openApi());
  const filter = useAddress().query.get('q')?.trim() ?? '';
  return (
    <>
      <div className="heading page-title">
        <Title>API</Title>
        <span className="muted">
          From <code>/openapi.json</code>
        </span>
        <FilterField
          name="q"
          type="search"
          className="search end"
          aria-label="Find a route"
          placeholder="Find a route"
        />
      </div>
      <Await of={document}>
        {({ paths, components }) => (
          <div className="card rows">
            {entriesOf(paths)
              .flatMap(([path, methods]) =>
                entriesOf(methods).map(([method, route]) => ({ path, method, route })),
              )
              .filter(({ path, route }) =>
                `${path} ${String(route.summary)}`.toLowerCase().includes(filter.toLowerCase()),
              )
              .map(({ path, method, route }) => (
                <Fold
                  key={method + path}
                  title={
                    <>
                      <Badge status={method === 'get' ? 'running' : 'completed'}>
                        {method.toUpperCase()}
                      </Badge>
                      <code>{path}</code>
                      <span className="muted end">{textOf(route.summary ?? '')}</span>
                    </>
                  }
                >
                  <Operation route={route} named={nodeOf(nodeOf(components).schemas)} />
                </Fold>
              ))}
          </div>
        )}
      </Await>
    </>
  );
}

/** Schemas refer to themselves, so a part is drawn only once it is opened. */
function Fold({ title, children }: { title: ReactNode; children: ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary data-row>{title}</summary>
      {open && <div>{children}</div>}
    </details>
  );
}

function Operation({ route, named }: { route: Node; named: Node }): ReactNode {
  const bodies: [string, Node][] = [
    ['Request', nodeOf(route.requestBody)],
    ...entriesOf(route.responses).map(([code, body]): [string, Node] => [
      code === 'default' ? 'Error' : `Answer ${code}`,
      body,
    ]),
  ];
  return (
    <>
      {listOf(route.parameters)
        .map(nodeOf)
        .map((parameter) => {
          const name = `${textOf(parameter.name)} (${textOf(parameter.in)})`;
          const schema = { description: parameter.description, ...nodeOf(parameter.schema) };
          return (
            <Field
              key={name}
              name={name}
              schema={schema}
              named={named}
              required={parameter.required === true}
            />
          );
        })}
      {bodies.flatMap(([title, { content }]) =>
        entriesOf(content).map(([type, { schema }]) => (
          <Field
            key={title + type}
            name={title}
            schema={{ description: type, ...nodeOf(schema) }}
            named={named}
          />
        )),
      )}
    </>
  );
}

const nameOf = ({ $ref }: Node): string | undefined =>
  typeof $ref === 'string' ? $ref.split('/').at(-1) : undefined;
const choicesOf = (schema: Node): Node[] => listOf(schema.anyOf ?? schema.oneOf).map(nodeOf);

function typeOf(schema: Node): string {
  const values = 'const' in schema ? [schema.const] : listOf(schema.enum);
  if (values.length > 0) return values.map((value) => JSON.stringify(value)).join(' | ');
  if (schema.items) return `list of ${typeOf(nodeOf(schema.items))}`;
  return (
    nameOf(schema) ??
    ([...new Set(choicesOf(schema).map(typeOf))].join(' | ') ||
      [schema.type ?? 'any'].flat().map(textOf).join(' | '))
  );
}

function fieldsOf(given: Node, named: Node): { name: string; schema: Node; required?: boolean }[] {
  const name = nameOf(given);
  if (name?.startsWith('Json')) return [];
  const schema = name === undefined ? given : nodeOf(named[name]);
  const inner = schema.items ?? schema.additionalProperties;
  if (!schema.properties && isObject(inner)) return fieldsOf(inner, named);
  const choices = choicesOf(schema).filter(({ type }) => type !== 'null');
  if (choices.length === 1) return choices.flatMap((choice) => fieldsOf(choice, named));
  const variants = choices.filter((choice) => choice.properties);
  return [
    ...variants.map((choice) => ({ name: typeOf(nodeOf(nodeOf(choice.properties).type)), schema: choice })),
    ...entriesOf(schema.properties).map(([key, part]) => ({
      name: key,
      schema: part,
      required: listOf(schema.required).includes(key),
    })),
  ];
}

function Field({
  name,
  schema,
  named,
  required,
}: {
  name: string;
  schema: Node;
  named: Node;
  required?: boolean;
}): ReactNode {
  const fields = fieldsOf(schema, named);
  const title = (
    <>
      <code>{name}</code>
      <span className="type">{typeOf(schema)}</span>
      {required && <small>required</small>}
      <span className="muted">{textOf(schema.description ?? '')}</span>
    </>
  );
  if (fields.length === 0) return <div className="field">{title}</div>;
  return (
    <Fold title={title}>
      {fields.map((field, index) => (
        <Field key={index} {...field} named={named} />
      ))}
    </Fold>
  );
}
