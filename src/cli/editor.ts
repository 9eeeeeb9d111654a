import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Json } from '../core/json.js';
import { jsonSchema } from '../core/plan/schema.js';
import { errorMessage } from '../core/text.js';
import type { GateKind, GateView } from '../core/view/schema.js';
import { readYaml, writeYaml } from '../core/yaml-text.js';
import { usageError } from './failure.js';

/** The part of a gate's subject that an edit replaces. */
const EDITABLE: Partial<Record<GateKind, string>> = { plan: 'plan', tool: 'args', budget: 'budget' };

/** Opens what the gate would release in the user's editor, as YAML, and gives back what they saved. */
export function editSubject(gate: GateView): Json {
  const key = EDITABLE[gate.kind];
  if (key === undefined)
    throw usageError(`Gate ${gate.id} is of the kind ${gate.kind}, which has nothing to edit.`);
  const editor = process.env.VISUAL || process.env.EDITOR || (process.stdin.isTTY ? 'vi' : undefined);
  if (editor === undefined) throw usageError('--edit needs a terminal or EDITOR. Use --edit-json instead.');

  const { command } = gate.subject;
  const editable = gate.subject[key] ?? (command === undefined ? gate.subject : { command });
  const folder = mkdtempSync(join(tmpdir(), 'belay-edit-'));
  const file = join(folder, `${key}.yaml`);
  writeFileSync(file, `# Save to approve this. Empty the file to decide nothing.\n${writeYaml(editable)}`);
  // EDITOR is shell source by convention, as in `code --wait`.
  const { status } = spawnSync('sh', ['-c', `${editor} "$1"`, 'sh', file], { stdio: 'inherit' });
  const edit = status === 0 ? readEdit(file) : null;
  rmSync(folder, { recursive: true, force: true });
  if (edit === null)
    throw usageError(
      `${status === 0 ? 'The file is empty' : `The editor (${editor}) failed`}, so nothing was decided.`,
    );
  return edit;
}

function readEdit(file: string): Json {
  try {
    return jsonSchema.parse(readYaml(readFileSync(file, 'utf8')));
  } catch (error) {
    const cause = errorMessage(error);
    throw usageError(`Nothing was decided, because the edit is not YAML. It is kept in ${file}.\n${cause}`);
  }
}
