import { storeCodec } from '../../../src/platform/store/codec.js';

export const valueOf = ({ data }) => JSON.parse(Buffer.from(data ?? []).toString() || 'null');

/** What the payloads of a saved history hold. Large ones are in the store. */
export async function valuesOf(store, payloads) {
  const binary = payloads.map(({ metadata, data = '' }) => ({ metadata, data: Buffer.from(data, 'base64') }));
  return (await storeCodec(store).decode(binary)).map(valueOf);
}
