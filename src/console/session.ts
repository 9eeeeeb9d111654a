import { createContext, use } from 'react';
import type { ServiceInfo } from '../core/api/service-info.js';
import type { Staleness } from './data/live.js';

export const ServiceContext = createContext<ServiceInfo | undefined>(undefined);
export const StaleContext = createContext<Staleness | undefined>(undefined);

export function useService(): ServiceInfo {
  const service = use(ServiceContext);
  if (!service) throw new Error('This page was drawn before signing in.');
  return service;
}

/** Only spares people a refusal: the service judges every request itself. */
export function useRole(role: 'runner' | 'approver' | 'admin'): boolean {
  const { roles } = useService().caller;
  return roles.includes(role) || roles.includes('admin');
}
