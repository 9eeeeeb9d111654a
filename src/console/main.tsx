import { QueryClientProvider } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { createHashRouter, Link, Navigate, RouterProvider, useRouteError } from 'react-router';
import { errorMessage } from '../core/text.js';
import { ApiPage } from './api-page.js';
import { queries } from './data/queries.js';
import { InboxPage } from './inbox-page.js';
import { Empty, Title } from './parts.js';
import { RunPage } from './run/page.js';
import { RunsPage } from './runs-page.js';
import { SchedulesPage } from './schedules-page.js';
import { SignedIn, SignInLink } from './sign-in.js';
import { NewPage } from './start/page.js';
import { UsagePage } from './usage/page.js';

function NotFound(): ReactNode {
  return (
    <>
      <Title>There is no such page</Title>
      <Link to="/inbox">Go to the inbox</Link>
    </>
  );
}

function Broken(): ReactNode {
  return (
    <Empty title="This page could not be drawn">
      {errorMessage(useRouteError())} Your runs are not affected, and <code>belay status</code> shows them.
    </Empty>
  );
}

const pages = [
  { index: true, element: <Navigate to="/inbox" replace /> },
  { path: 'inbox', element: <InboxPage /> },
  { path: 'runs', element: <RunsPage /> },
  { path: 'runs/:id', element: <RunPage /> },
  { path: 'schedules', element: <SchedulesPage /> },
  { path: 'schedules/new', element: <NewPage key="schedule" scheduled /> },
  { path: 'usage', element: <UsagePage /> },
  { path: 'new', element: <NewPage /> },
  { path: 'api', element: <ApiPage /> },
  { path: '*', element: <NotFound /> },
];

const router = createHashRouter([
  { path: 'sign-in/:code', element: <SignInLink /> },
  {
    element: <SignedIn />,
    errorElement: <Broken />,
    children: [{ errorElement: <Broken />, children: pages }],
  },
]);

const root = document.getElementById('root');
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={queries}>
      <RouterProvider router={router} useTransitions={false} />
    </QueryClientProvider>,
  );
}
