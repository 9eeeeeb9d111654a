// All that the console reads or sends goes through one cache. `live.ts` keeps its topics up to date.
import { MutationCache, QueryCache, QueryClient, useMutation, useQuery } from '@tanstack/react-query';
import type { UseQueryResult } from '@tanstack/react-query';
import { type SyntheticEvent, useEffect, useRef } from 'react';
import { type BelayClient, BelayError } from '../../client/client.js';
import type { Topics } from '../../core/api/live.js';
import { explain } from '../messages.js';
import { currentClient, signOut } from './token.js';

/** The first part of a topic's key. */
export const LIVE = 'live';
const RETRY_MS = 2000;

type Reads = {
  [Name in keyof Topics]: (
    client: BelayClient,
    query: Topics[Name]['query'],
  ) => Promise<Topics[Name]['answer']>;
};

const READS: Reads = {
  run: (client, { id }) => client.get(id),
  commands: (client, { id, step, ...query }) => client.commands(id, step, query),
  runs: (client, filter) => client.list(filter),
  inbox: (client, page) => client.inbox(page),
  schedules: (client, page) => client.schedules.list(page),
};

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof BelayError && statuses.includes(error.status);
}

/** Whether the same request may succeed later. */
function isPassing(error: unknown): boolean {
  return hasStatus(error, 0, 429, 500, 502, 503, 504, 507);
}

function endIfRefused(error: Error): void {
  if (hasStatus(error, 401)) signOut('Your session has ended.');
}

// A browser that thinks itself offline still reaches this machine, and a decision must never be sent later.
export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: endIfRefused }),
  mutationCache: new MutationCache({ onError: endIfRefused, onSettled: () => refreshTopics() }),
  defaultOptions: {
    queries: {
      networkMode: 'always',
      retry: (_count, error) => isPassing(error),
      retryDelay: RETRY_MS,
      refetchOnWindowFocus: false,
    },
    mutations: { networkMode: 'always' },
  },
});

export function refreshTopics(): void {
  void queries.invalidateQueries({ queryKey: [LIVE] }, { cancelRefetch: false });
}

export interface Loaded<T> {
  data?: T;
  /** An outage shows here only while there is no data. After that the whole page says that it is stale. */
  error?: Error;
}

function loadedOf<T>({ data, error, failureReason }: UseQueryResult<T>): Loaded<T> {
  return { data, error: error ?? (data === undefined ? (failureReason ?? undefined) : undefined) };
}

/** One of the answers that the service sends again whenever they change. */
export function useTopic<Name extends keyof Topics>(
  name: Name,
  query: Topics[Name]['query'],
  { enabled = true, keepsLast = false } = {},
): Loaded<Topics[Name]['answer']> {
  type Answer = Topics[Name]['answer'];
  const last = useRef<Answer>(undefined);
  const read: Reads[Name] = READS[name];
  const loaded = loadedOf(
    useQuery<Answer>({ queryKey: [LIVE, name, query], queryFn: () => read(currentClient(), query), enabled }),
  );
  last.current = loaded.data ?? (keepsLast && !loaded.error ? last.current : undefined);
  return { ...loaded, data: last.current };
}

interface AskOptions {
  /** It is asked again when this changes, one request at a time. */
  version?: unknown;
  enabled?: boolean;
  /** The answer is a forecast, and an old one must never be shown. */
  isPreview?: boolean;
}

/** Any other answer. `before` is the last one. */
export function useAsk<T>(
  key: unknown[],
  ask: (client: BelayClient, before: T | undefined) => Promise<T>,
  { version, enabled = true, isPreview = false }: AskOptions = {},
): Loaded<T> {
  const query = useQuery<T>({
    queryKey: key,
    queryFn: () => ask(currentClient(), queries.getQueryData<T>(key)),
    enabled,
    ...(isPreview && { gcTime: 0 }),
  });
  const asked = useRef({ version, enabled });
  useEffect(() => {
    // Enabling a query asks by itself.
    if (!enabled || !asked.current.enabled) asked.current = { version, enabled };
    if (query.isFetching || asked.current.version === version) return;
    asked.current.version = version;
    void query.refetch();
  }, [version, enabled, query.isFetching]);
  return loadedOf(query);
}

export interface Action {
  busy: boolean;
  failure: Error | null;
  /** The failure, in words. */
  error: string | undefined;
  /** Forgets a failure that came before anything was sent. */
  amend: () => void;
  /** Makes a handler for a form or a button. */
  submit: (work: (client: BelayClient) => Promise<unknown>) => (event: SyntheticEvent) => void;
}

export function useAction(): Action {
  const underWay = useRef(false);
  const { isPending, error, mutate, reset } = useMutation({
    mutationFn: (work: (client: BelayClient) => Promise<unknown>) =>
      work(currentClient()).finally(() => (underWay.current = false)),
  });
  return {
    busy: isPending,
    failure: error,
    error: error ? explain(error, { wasSent: true }) : undefined,
    amend: () => error && !(error instanceof BelayError) && reset(),
    submit: (work) => (event) => {
      event.preventDefault();
      if (underWay.current) return;
      underWay.current = true;
      mutate(work);
    },
  };
}
