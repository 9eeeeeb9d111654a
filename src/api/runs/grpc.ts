import { isGrpcServiceError, NamespaceNotFoundError, WorkflowNotFoundError } from '@temporalio/client';

export const GRPC = { invalidArgument: 3, notFound: 5, alreadyExists: 6 };
/** Cancelled, unknown, deadline exceeded, resource exhausted, aborted, internal and unavailable. */
const AWAY = new Set([1, 2, 4, 8, 10, 13, 14]);
/** Permission denied and unauthenticated. */
const DENIED = new Set([7, 16]);

/** What keeps Temporal from serving a request, if the request is not itself at fault. */
export function obstacleOf(error: unknown): 'away' | 'denied' | 'no_namespace' | undefined {
  if (lacksNamespace(error)) return 'no_namespace';
  const code = grpcCode(error) ?? 0;
  return AWAY.has(code) ? 'away' : DENIED.has(code) ? 'denied' : undefined;
}

/** A missing namespace has the code of a missing workflow. Only the details tell them apart. */
function lacksNamespace(error: unknown): boolean {
  if (error instanceof NamespaceNotFoundError) return true;
  if (!isGrpcServiceError(error)) return error instanceof Error && lacksNamespace(error.cause);
  const details = error.metadata.get('grpc-status-details-bin');
  return details.some((detail) => detail.includes('errordetails.v1.NamespaceNotFoundFailure'));
}

export function grpcCode(error: unknown): number | undefined {
  if (isGrpcServiceError(error)) return error.code;
  return error instanceof Error ? grpcCode(error.cause) : undefined;
}

export function unlessMissing(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || grpcCode(error) === GRPC.notFound) return undefined;
  throw error;
}

export function rootMessage(error: unknown): string {
  if (isGrpcServiceError(error)) return error.details;
  if (!(error instanceof Error)) return String(error);
  return error.cause === undefined ? error.message : rootMessage(error.cause);
}

export function deniedMessage(namespace: string, error: unknown): string {
  return (
    `Temporal denies Belay access to the namespace "${namespace}" (${rootMessage(error)}). ` +
    'Check TEMPORAL_NAMESPACE, and that the API key or the certificate is valid and may write there.'
  );
}

export function noNamespaceMessage(namespace: string): string {
  return `Temporal has no namespace "${namespace}". Create it, or set TEMPORAL_NAMESPACE to another.`;
}
