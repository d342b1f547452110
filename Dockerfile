FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/azkube \
    && /opt/azkube/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt /source
# The same pinned helm that azkube offers to fetch on a laptop.
RUN /opt/azkube/bin/python -c "import asyncio, pathlib, shutil; \
from azkube.workload.programs import fetch_helm; \
shutil.copy(asyncio.run(fetch_helm(pathlib.Path('/tmp/fetched'))), '/opt/azkube/bin/helm')"

FROM python:3.11-slim
COPY --from=build /opt/azkube /opt/azkube
ENV PATH=/opt/azkube/bin:$PATH HOME=/tmp AZKUBE_HOME=/tmp/azkube PYTHONUNBUFFERED=1
RUN groupadd --gid 65532 azkube \
    && useradd --uid 65532 --gid 65532 --no-create-home --home-dir /tmp azkube \
    && azkube --version && helm version --short
USER 65532:65532
WORKDIR /tmp
EXPOSE 8080 9440 9443
ENTRYPOINT ["azkube"]
CMD ["manager", "--in-cluster"]
