/** A private copy, and the folder that it stands for: the workspace, or the repository around it. Both are real paths. */
export interface MountedCopy {
  dir: string;
  root: string;
}
