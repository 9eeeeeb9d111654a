import type { Config } from '../../service/config/config.js';
import type { OpenToolbox } from '../../tools/toolbox.js';

export type Finding =
  | { status: 'ok'; message: string }
  /** Belay works in spite of a `warning`. */
  | { status: 'warning' | 'failed'; message: string; fix: string };

interface CheckContext {
  config: Config;
  home: string;
  env: NodeJS.ProcessEnv;
  toolbox: OpenToolbox;
}

export interface Check {
  name: string;
  /** How to mend it if `run` throws. */
  fix: string;
  run(context: CheckContext): Finding[] | Promise<Finding[]>;
}
