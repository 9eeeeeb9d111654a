// Makes room in a conversation without a model call, by taking out old tool results.
import type { Message } from '../../models/contract.js';
import { plainParts } from '../../models/parts.js';
import { bytesOf } from '../../models/request-size.js';
import { blobKey } from '../../platform/store/outputs.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { offersReadOutput } from './request.js';
import type { Transcript } from './transcript.js';

/** Of the room, what the newest messages keep. */
const KEPT_SHARE = 0.2;
/** A trim empties the provider's cache, so it must leave room for many turns. Otherwise a summary is made. */
const SHARE_AFTER = 0.6;
/** A shorter result is hardly longer than its stub. */
const LEAST_CHARS = 400;

/** The transcript with a stub for each old result, or undefined if that would not free enough of `room` bytes. */
export async function trimmed(
  bucket: Bucket,
  transcript: Transcript,
  room: number,
): Promise<Transcript | undefined> {
  if (!offersReadOutput(transcript)) return undefined;
  const { frame, messages: all, memory } = transcript;
  // The model has not seen the results of its last reply yet.
  let keptFrom = Math.max(
    0,
    all.findLastIndex(({ role }) => role === 'assistant'),
  );
  let kept = bytesOf(all.slice(keptFrom));
  while (keptFrom > 0 && (kept += bytesOf(all[keptFrom - 1])) < KEPT_SHARE * room) keptFrom--;

  const taken = new Map<string, string>();
  const messages = all.map((message, index): Message => {
    // Reasoning is bound to what came before it, which is about to change.
    if (message.role === 'assistant') return { ...message, prefix: undefined, parts: plainParts(message) };
    if (message.role !== 'tool' || index >= keptFrom || message.text.length < LEAST_CHARS) return message;
    const id = digest(message.text);
    taken.set(id, message.text);
    return { ...message, text: `[Removed to make room. To see it again: read_output {"id": "${id}"}]` };
  });
  if (taken.size === 0 || bytesOf([frame, messages]) > SHARE_AFTER * room) return undefined;
  for (const [id, text] of taken) await bucket.write(blobKey(id), text);
  // The count no longer describes the request, but still tells how this model's tokens go to bytes.
  const reported = memory.reported && { ...memory.reported, tools: -1 };
  return { frame, messages, memory: { ...memory, reported } };
}
