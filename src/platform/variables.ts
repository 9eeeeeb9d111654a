// Settings in which ${NAME} stands for a variable of Belay's environment.

const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g;

export function variablesIn(text: string): string[] {
  return [...text.matchAll(VARIABLE)].flatMap(([, name]) => name ?? []);
}

/** Plain text at the even places, and variables' names at the odd ones. */
export function splitAtVariables(text: string): string[] {
  return text.split(VARIABLE);
}

/** Throws if a variable is not set. */
export function withVariables(
  values: Record<string, string>,
  env: NodeJS.ProcessEnv,
): Record<string, string> {
  const valueOf = (_whole: string, name: string): string => {
    const value = env[name];
    if (value) return value;
    throw new Error(`its settings name \${${name}}, which is not set where Belay runs`);
  };
  return Object.fromEntries(
    Object.entries(values).map(([key, text]) => [key, text.replace(VARIABLE, valueOf)]),
  );
}
