import { UNASKED } from '../../support/sandbox.js';
import { openStage } from '../agent/stage.js';
import { copyCases } from './copy-cases.js';
import { crossingCases } from './crossing-cases.js';
import { ownFolderCases } from './own-folder-cases.js';
import { playedCases } from './played-cases.js';

const stage = openStage({ permissions: { ...UNASKED.permissions, deny: ['read_file(*.key)'] } });

describe("in the user's own folder", () => ownFolderCases(stage));
describe('replayed', () => playedCases(stage));
describe('across features', () => crossingCases(stage));
describe('in private copies', () => copyCases(stage));
