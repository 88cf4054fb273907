FROM python:3.11-slim

WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint requirements.txt . \
    && useradd --create-home planara \
    && install --directory --owner planara --mode 700 /var/lib/planara

USER planara
WORKDIR /home/planara
ENV PLANARA_HOME=/var/lib/planara PLANARA_CACHE=/var/lib/planara/cache PLANARA_LOG_FORMAT=json PYTHONUNBUFFERED=1
VOLUME /var/lib/planara
EXPOSE 8000
ENTRYPOINT ["planara-eval"]
CMD ["serve", "--host", "0.0.0.0"]
