import { isObject, type Json } from '../core/json.js';
import { fold } from '../core/plan/nearest.js';
import { inSingleQuotes } from '../core/text.js';
import { isEditingCommand } from './editing-commands.js';

const names = (list: string): Set<string> => new Set(list.split(/\s+/).map(fold));

const WRITERS =
  names(`write edit multi_edit patch apply_patch apply_diff replace str_replace search_replace notebook_edit
  write_file edit_file create_file delete_file move_file rename_file append_file patch_file write_to_file replace_in_file
  replace_string_in_file insert_edit_into_file insert_content search_and_replace create_directory`);
const EDITORS = names('str_replace_editor str_replace_based_edit_tool text_editor file_editor editor');
const SHELLS =
  names(`bash sh shell exec exec_command shell_command local_shell terminal execute_bash execute_command
  run_command run_shell_command run_terminal_cmd run_terminal_command run_in_terminal`);

/** Whether a call is known to change files. What is unknown is not an edit, though it may well write. */
export function isEdit(toolName: string, args: Json | undefined, extraNames: string[]): boolean {
  // Agents put a server or a namespace in front: mcp__files__write_file, functions.apply_patch.
  const name = fold(toolName.split(/__|[./:]/).at(-1) ?? '');
  if (WRITERS.has(name) || extraNames.some((extra) => [name, fold(toolName)].includes(fold(extra))))
    return true;
  const command = isObject(args) ? (args.command ?? args.cmd) : undefined;
  if (EDITORS.has(name)) return typeof command !== 'string' || fold(command) !== 'view';
  if (!SHELLS.has(name)) return false;
  // Codex's newer models edit from a script, which they give to the tool `exec`.
  if (isObject(args) && typeof args.input === 'string' && args.input.includes('*** Begin Patch')) return true;
  if (typeof command === 'string') return isEditingCommand(command);
  if (!Array.isArray(command) || !command.every((word) => typeof word === 'string')) return false;
  return isEditingCommand(command.map((word) => `'${inSingleQuotes(word)}'`).join(' '));
}
