import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { transform } from '@swc/core';

/** The scripted model of the site's config. `workerPid` gives the worker that is alive. */
export async function startChaosModel(site, workerPid) {
  const { startModel } = await loadTypeScript(new URL('../support/scripted-model.ts', import.meta.url));
  const scripts = new Map();
  const server = await startModel(async (request, info) => {
    const said = JSON.stringify(request.messages);
    const { turns, asked, turnOf } = scripts.get(speakerOf(said, info));
    const turn = turnOf(info.turn, said, info.model);
    asked.push({ turn, worker: workerPid() });
    await sleep(turns[turn].thinkMs);
    return turns[turn].reply;
  });
  writeFileSync(
    join(site.workspace, 'belay.yaml'),
    JSON.stringify({
      ...server.config,
      tools: [site.toolModule],
      agents: {
        small: {
          command: 'node',
          args: ['agent.mjs'],
          env: { BASE_URL: '${BELAY_GATEWAY_URL}', KEY: '${BELAY_GATEWAY_KEY}' },
        },
      },
      workspaces: ['.', site.repositories],
      tokens: { second: { tokenEnv: 'SECOND_TOKEN', role: 'approver' } },
    }),
  );
  return {
    close: server.close,
    /** Gives an agent its replies. `asked` fills with the requests that it makes. `turnOf` picks the reply. */
    script(agent, turns, turnOf = (turn) => turn) {
      scripts.set(agent, { turns, turnOf, asked: [] });
      return { prompt: `Agent <${agent}>: do your work.`, ...scripts.get(agent) };
    },
    /** The whole bill against what the ended runs report. Yields `[kind, message]`. */
    *audit(views) {
      for (const message of server.rejected) yield ['bad_request', message];
      if (server.requests.length === 0) yield ['not_exercised', 'No model was called.'];
      for (const [name, { usd }] of Object.entries(server.bill)) {
        const reported = views.reduce((sum, view) => sum + (view.usage.byModel[name]?.usd ?? 0), 0);
        if (usd > reported + 1e-9)
          yield ['unreported_cost', `${name} billed $${usd}, and the runs report $${reported}`];
      }
    },
  };
}

/** An agent's prompt names it. A goal names its run, whose planner and writer of the answer both read it. */
function speakerOf(said, { tools }) {
  const [, run] = /Goal <(.+?)>/.exec(said) ?? [];
  if (run) return `${run}/${tools.includes('submit_plan') ? '@planner' : '@answer'}`;
  return /Agent <(.+?)>/.exec(said)[1];
}

/** A turn may be asked again only by another worker, and only if Belay charged the lost call as unconfirmed. */
export function* auditCalls({ scenario, events }) {
  for (const [step, { turns, asked }] of Object.entries(scenario.agents ?? {})) {
    const calls = events.filter((event) => event.type === 'model.called' && event.agent === step);
    const finished = calls.filter((call) => !call.unconfirmed).length;
    const due = turns.filter(({ optional }, at) => !optional || asked.some(({ turn }) => turn === at)).length;
    if (finished !== due) yield ['paid_twice', `${step} finished ${finished} calls for ${due} turns`];
    if (asked.length > calls.length)
      yield ['paid_twice', `${step} sent ${asked.length} requests, and reports ${calls.length}`];
    if (new Set(asked.map(({ turn, worker }) => `${turn} ${worker}`)).size < asked.length)
      yield ['paid_twice', `one worker sent a turn of ${step} twice`];
  }
}

/** For a module that imports only Node's own. */
async function loadTypeScript(url) {
  const { code } = await transform(readFileSync(url, 'utf8'), {
    jsc: { target: 'es2022', parser: { syntax: 'typescript' } },
  });
  return import(`data:text/javascript,${encodeURIComponent(code)}`);
}
