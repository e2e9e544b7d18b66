# A worker, from the root of epcv's checkout: docker build -f hosting/Dockerfile -t epcv .
# It has no agent program and no build tools of your project's. docs/hosting.md shows how to add them.
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/epcv
RUN /opt/epcv/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/epcv /opt/epcv
RUN useradd --uid 10001 --user-group --create-home epcv
# Last, so that a project's `python` and `pip` are not epcv's.
ENV PATH=$PATH:/opt/epcv/bin
ENV DO_NOT_TRACK=1
USER 10001:10001
WORKDIR /home/epcv
CMD ["/opt/epcv/bin/epcv", "worker", "--pool", "epcv"]
