import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { unless } from './optional.js';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

/** `BELAY_CHROMIUM`, or the first Chromium on the PATH. */
export const chromiumPath =
  process.env.BELAY_CHROMIUM ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => NAMES.map((name) => join(folder, name)))
    .find((path) => existsSync(path));

export const describeInBrowser = unless(
  chromiumPath === undefined && 'Chromium is not installed. Install it, or set BELAY_CHROMIUM.',
  describe,
);

const DISABLED_FEATURES = [
  // Each of these starts a renderer for every window, and together they cost more than the page under test.
  'WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess',
  // Chromium reads only the last such list, so this one repeats those of Playwright's that matter here.
  'AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,PaintHolding,HttpsUpgrades',
  'AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch',
];

/** It finds no host but this machine. Chromium's own sandbox refuses to run as root. */
export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: chromiumPath,
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
      `--disable-features=${DISABLED_FEATURES.join()}`,
    ],
  });
}
