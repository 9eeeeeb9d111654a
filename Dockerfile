# Temporal's worker needs glibc, which rules out Alpine.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --loglevel=warn
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY workflows workflows
COPY activities activities
# Temporal's SDK comes with a library for each of five platforms.
RUN node scripts/build.js \
  && rm -r dist/.cache \
  && npm prune --omit=dev --ignore-scripts --loglevel=warn \
  && find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
    ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM node:24-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git procps \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /var/lib/belay /var/lib/belay-work \
  && install -d -o node -g node /workspace
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/src/cli/main.js /usr/local/bin/belay

ENV BELAY_HOME=/var/lib/belay BELAY_HOST=0.0.0.0 BELAY_PORT=7766
USER node
WORKDIR /workspace
EXPOSE 7766
ENTRYPOINT ["belay"]
CMD ["serve"]
