// A running step's id says where it stands: `roll[1]/push` is the step `push` in the item 1 of the group `roll`.
// A group has two nodes in the graph. Its opener, `roll/`, comes before its steps, and nobody is shown it. `roll` comes after them.

export function openerOf(group: string): string {
  return `${group}/`;
}

export function isOpener(id: string): boolean {
  return id.endsWith('/');
}

/** The id under which people know it. */
export function shownAs(id: string): string {
  return isOpener(id) ? id.slice(0, -1) : id;
}

/** What the steps beside it call it. */
export function nameOf(id: string): string {
  return id.slice(id.lastIndexOf('/') + 1);
}

/** An item's place in its list. */
export function indexOf(id: string): number | undefined {
  return id.endsWith(']') ? Number(id.slice(id.lastIndexOf('[') + 1, -1)) : undefined;
}

/** The step whose item it is, or else the group that it is in. */
export function parentOf(id: string): string | undefined {
  const end = id.lastIndexOf(id.endsWith(']') ? '[' : '/');
  return end < 0 ? undefined : id.slice(0, end);
}

/** Its parent, that one's parent and so on. */
export function ancestorsOf(id: string): string[] {
  const parent = parentOf(id);
  return parent === undefined ? [] : [parent, ...ancestorsOf(parent)];
}

export function isInside(id: string, ancestor: string): boolean {
  return id.startsWith(ancestor) && (id[ancestor.length] === '/' || id[ancestor.length] === '[');
}

/** The same for every item: `roll[1]/push` is defined as `roll/push`. */
export function definedAs(id: string): string {
  return id.replace(/\[\d+\]/g, '');
}
