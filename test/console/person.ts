/* global axe, CSSStyleSheet, document, innerWidth, Node */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
const MOST_TABS = 120;

export const PHONE = { viewport: { width: 375, height: 700 }, colorScheme: 'dark' };

export const sees = (where, text) => where.getByText(text).first().waitFor();
export const button = (where, name) => where.getByRole('button', { name, exact: true });
/** The moment must still lie ahead when a slow machine gets to it. */
export const stopClock = (page) => page.clock.pauseAt(Date.now() + 20_000);

export const MOUSE = {
  name: 'with a mouse',
  /** Keeps the runs and files of the two ways apart. */
  tag: 'mouse',
  window: {},
  /** axe is costly, and sees the same pages in the other way. */
  inspect: inspectLayout,
  use: (control) => control.click(),
  press: (where, name) => button(where, name).click(),
  type: (control, text) => control.fill(text),
  choose: (control, label) => control.selectOption({ label }),
};

const KEYBOARD = {
  name: "by keyboard alone, at a phone's width",
  tag: 'keys',
  window: PHONE,
  inspect,
  async use(control) {
    await tabTo(control);
    await control
      .page()
      .keyboard.press((await control.getAttribute('type')) === 'checkbox' ? 'Space' : 'Enter');
  },
  press: (where, name) =>
    KEYBOARD.use(button(where, name).and(where.getByRole('button', { disabled: false }))),
  async type(control, text) {
    await tabTo(control);
    const { keyboard } = control.page();
    await keyboard.press('ControlOrMeta+a');
    await (text === '' ? keyboard.press('Delete') : keyboard.insertText(text));
  },
  async choose(control, label) {
    await tabTo(control);
    await control.page().keyboard.type(label);
  },
};

export const WAYS = [MOUSE, KEYBOARD];

/** Tabs of a list are reached as one, and then with the arrow keys. */
async function tabTo(control) {
  for (let tabs = 0; tabs < MOST_TABS; tabs++) {
    const key = await control.evaluate((element) => {
      const focused = document.activeElement;
      if (element === focused) return undefined;
      if (element.role === 'tab' && element.parentElement === focused.parentElement) return 'ArrowRight';
      return focused.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING
        ? 'Tab'
        : 'Shift+Tab';
    });
    if (key === undefined) return;
    await control.page().keyboard.press(key);
  }
  throw new Error(`The Tab key does not reach ${control}.`);
}

/** Checks that the page fits its window. Saves it, light and dark, if `BELAY_SCREENSHOTS` names a folder. */
async function inspectLayout(page, name: string) {
  const folder = process.env.BELAY_SCREENSHOTS;
  for (const colorScheme of folder ? ['dark', 'light'] : []) {
    await page.emulateMedia({ colorScheme });
    const path = join(folder, `${name}-${page.viewportSize().width}-${colorScheme}.png`);
    await page.screenshot({ path, fullPage: true, animations: 'disabled' });
  }
  const isWider = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  expect(isWider && `${name} is wider than its window`).toBe(false);
}

/** Also checks that it passes axe. */
export async function inspect(page, name: string) {
  await inspectLayout(page, name);
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
  const faults = await page.evaluate(async () => {
    // A button fades in as its card settles, and meanwhile has less contrast than it will.
    const style = new CSSStyleSheet();
    style.replaceSync('* { transition: none !important }');
    document.adoptedStyleSheets = [style];
    const { violations } = await axe.run({ preload: false, resultTypes: ['violations'] });
    return violations.map(({ id, nodes: [first] }) => `${id}: ${first.html} ${first.failureSummary}`);
  });
  expect(faults.map((fault) => `${name}: ${fault}`)).toEqual([]);
}
