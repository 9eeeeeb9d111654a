// Models in clouds where a key alone will not do. Each cloud's libraries load with its first request.
import { errorMessage } from '../../core/text.js';
import type { Target } from '../catalog.js';
import type { SdkModel } from './types.js';

type Fetch = typeof globalThis.fetch;

/** `finalBody` makes a request's body into the one that is sent, which is what a signature must cover. */
export async function bedrockModel(
  { id, endpoint }: Target,
  fetch: Fetch,
  finalBody: (body: string) => string,
): Promise<SdkModel> {
  const { baseUrl: baseURL, headers, region, key } = endpoint;
  const { createBedrockAnthropic } = await import('@ai-sdk/amazon-bedrock/anthropic');
  if (key) return createBedrockAnthropic({ baseURL, headers, apiKey: key, fetch })(id);

  const { defaultProvider } = await import('@aws-sdk/credential-provider-node');
  const { AwsV4Signer } = await import('aws4fetch');
  const credentials = defaultProvider({ clientConfig: { region } });
  const signed: Fetch = async (url, init) => {
    const { accessKeyId, secretAccessKey, sessionToken } = await credentials().catch((error: unknown) => {
      const why = errorMessage(error);
      throw new Error(
        `AWS gave no credentials (${why}). Sign in, or set AWS_PROFILE in the service's environment`,
      );
    });
    const body = finalBody(typeof init?.body === 'string' ? init.body : '');
    const request = { url: new Request(url).url, method: 'POST', headers: init?.headers, body };
    const signer = new AwsV4Signer({
      ...request,
      service: 'bedrock',
      region,
      accessKeyId,
      secretAccessKey,
      sessionToken,
    });
    return fetch(url, { ...init, body, headers: (await signer.sign()).headers });
  };
  // The stand-in key keeps the adapter from signing too early. The signature takes its place.
  return createBedrockAnthropic({ baseURL, headers, apiKey: 'none', fetch: signed })(id);
}

export async function vertexModel({ id, endpoint }: Target, fetch: Fetch): Promise<SdkModel> {
  const { adapter, baseUrl, headers } = endpoint;
  const [, project, location] = /\/projects\/([^/]+)\/locations\/([^/]+)$/.exec(baseUrl) ?? [];
  // Told the project, Google's library does not ask gcloud and the metadata server for it.
  const settings = { project, location, googleAuthOptions: { projectId: project }, headers, fetch };
  if (adapter === 'anthropic') {
    const { createVertexAnthropic } = await import('@ai-sdk/google-vertex/anthropic');
    return createVertexAnthropic({ ...settings, baseURL: `${baseUrl}/publishers/anthropic/models` })(id);
  }
  const { createVertex } = await import('@ai-sdk/google-vertex');
  // An empty key keeps the adapter from taking one from the environment.
  return createVertex({ ...settings, apiKey: '', baseURL: `${baseUrl}/publishers/google` })(id);
}
