import { z } from 'zod';
import { CallFailure } from '../../core/run/call.js';
import type { BuiltInContext, Site } from '../tool.js';
import { pathSchema } from './place.js';

const UNPAGED_ITEMS = 1000;

/** The arguments that list_files and search share. */
export const listingFields = {
  path: pathSchema.optional(),
  glob: z.string().min(1).max(200).optional().describe('Such as *.ts or src/**/*.{js,ts}.'),
  includeIgnored: z.boolean().optional(),
  limit: z.int().min(1).max(5000).optional(),
  offset: z.int().min(1).optional(),
};

/** What a walk's thread is given of its call. */
export type Walking = Site & Pick<BuiltInContext, 'whole'>;

/** The guard as that thread borrows it. For each list of paths, it says whether all of them may be read. */
export interface LentGuard {
  mayRead(lists: string[][]): boolean[];
}

export function forThread({ workspace, copy, whole, guard }: BuiltInContext): [Walking, LentGuard] {
  const mayRead = (lists: string[][]): boolean[] =>
    lists.map((paths) => paths.every((path) => guard.mayRead(path)));
  return [{ workspace, copy, whole }, { mayRead }];
}

/** A list cannot say that it was cut, and `forEach` would miss the rest. So only a `limit` cuts one. */
export function pageOf<T>(
  results: Iterable<T>,
  { limit, offset = 1 }: { limit?: number; offset?: number },
): T[] {
  const page: T[] = [];
  let seen = 0;
  for (const result of results) {
    if (++seen < offset) continue;
    if (page.push(result) === limit) break;
    if (limit === undefined && page.length > UNPAGED_ITEMS) {
      const advice = 'Narrow them with "path" or "glob", or take a page at a time with "limit" and "offset".';
      throw new CallFailure('limit_exceeded', `There are more than ${UNPAGED_ITEMS} results. ${advice}`);
    }
  }
  return page;
}

/** A page as text for a model, which is told if there is more. */
export function shownPage<T>(
  results: Iterable<T>,
  { limit, offset = 1, includeIgnored }: { limit: number; offset?: number; includeIgnored?: boolean },
  { show, none }: { show: (page: T[]) => string; none: string },
): string {
  const page = pageOf(results, { limit: limit + 1, offset });
  if (page.length === 0) {
    if (offset > 1) return `There are fewer than ${offset} results.`;
    return `${none}${includeIgnored ? '' : ' (ignored files need "includeIgnored")'}.`;
  }
  const more = `\n[There are more. Narrow them with "path" or "glob", or go on with "offset": ${offset + limit}.]`;
  return show(page.slice(0, limit)) + (page.length > limit ? more : '');
}
