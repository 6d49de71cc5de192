FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/feedloom \
    && /opt/feedloom/bin/pip install --no-cache-dir --constraint constraints.txt '.[recall]'

FROM python:3.11-slim
COPY --from=build /opt/feedloom /opt/feedloom
# The home folder holds the cache of compiled kernels.
RUN useradd --create-home --uid 10001 feedloom && install -d -o feedloom /home/feedloom/.cache
USER 10001
WORKDIR /home/feedloom
ENV PATH=/opt/feedloom/bin:$PATH PYTHONUNBUFFERED=1
ENTRYPOINT ["feedloom"]
CMD ["worker"]
