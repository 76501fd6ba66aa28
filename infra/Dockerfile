# One image for all four services: Rienda, and a copy of your project without its secrets.
FROM node:24-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /source
RUN npm install --prefix /opt/rienda --omit=dev /source/rienda-*.tgz

COPY --from=project . /project
RUN cd /project && rm -rf .env .env.* .rienda .git .venv node_modules && mkdir .rienda
RUN cd /project && if [ -f package-lock.json ]; then npm ci --omit=dev; fi

FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/rienda /opt/rienda
COPY --from=build /project /project
RUN cd /project && chown node .rienda && if [ -f requirements.txt ]; then python3 -m venv .venv && .venv/bin/pip install --no-cache-dir -r requirements.txt; fi
ENV PATH=/opt/rienda/node_modules/.bin:$PATH
WORKDIR /project
USER node
