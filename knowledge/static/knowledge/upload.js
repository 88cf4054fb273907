// Sends the chosen files one by one, with progress. A file over its limit is refused before any of it is sent.
(() => {
  const input = document.querySelector("input[name=chosen]");
  const { form } = input;
  const panel = document.getElementById("sending");
  const stop = document.getElementById("stop-sending");
  const limits = JSON.parse(document.getElementById("size-limits").textContent);
  const element = (tag, values) => Object.assign(document.createElement(tag), values);
  const megabytes = (bytes) => Math.round(bytes / 2 ** 20);
  const stem = (file) => file.name.replace(/\.[^.]*$/, "").trim();
  let request = null;
  let isStopped = false;

  // Resolves to why the file was refused, or to "".
  const send = (file, bar, status) =>
    new Promise((resolve) => {
      const limit = limits[file.name.slice(stem(file).length).trim().toLowerCase()];
      if (!limit) return resolve(`This kind can't be read. Save it as one of ${Object.keys(limits).join(", ")}.`);
      if (file.size > limit) return resolve(`It is over the limit of ${megabytes(limit)} MB. Split it into smaller files.`);
      if (isStopped) return resolve("Not sent.");
      const body = new FormData(form);
      body.set("chosen", file);
      request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
      request.upload.onprogress = ({ loaded, total }) => {
        bar.value = loaded / total;
        status.textContent = `${megabytes(loaded)} of ${megabytes(total)} MB`;
      };
      request.upload.onload = () => (status.textContent = "Saving…");
      request.onabort = () => resolve(bar.value < 1 ? "Stopped." : "It was sent whole already. Cancel it under Documents.");
      request.onerror = () => resolve("The connection broke. Try again, and check the proxy's limit on uploads.");
      request.onload = () => {
        if (request.response?.refusals) resolve(request.response.refusals.join(" "));
        else if (request.status === 413) resolve("A proxy in front of this site refused its size. Ask the operator to raise its limit.");
        else resolve(`It was not accepted (HTTP ${request.status}). Reload this page, and try again.`);
      };
      request.open("POST", location.href);
      request.setRequestHeader("Accept", "application/json");
      request.send(body);
    });

  stop.addEventListener("click", () => {
    isStopped = true;
    request?.abort();
  });

  form.addEventListener("submit", async (event) => {
    const files = [...input.files];
    if (!files.length) return;
    event.preventDefault();
    const list = document.getElementById("sent-files");
    const button = form.querySelector("[type=submit]");
    list.replaceChildren();
    panel.hidden = isStopped = false;
    // The server sees one file at a time, so it can't check these two.
    let fault = "";
    if (files.length > 1 && form.elements.doc_id.value.trim()) fault = "An id names one document. Choose one file, or leave the id empty.";
    if (new Set(files.map(stem)).size < files.length) fault = "One file would replace another: both have the same id. Rename one.";
    if (fault) list.append(element("p", { className: "pl-note bad", textContent: fault }));
    button.disabled = true;
    stop.style.display = "";
    for (const file of fault ? [] : files) {
      const [row, bar, status] = [element("div", { className: "pl-wrap" }), element("progress", { value: 0 }), element("p")];
      row.append(element("strong", { textContent: file.name }), bar, status);
      list.append(row);
      const refusal = await send(file, bar, status);
      bar.remove();
      Object.assign(status, { className: `pl-note ${refusal ? "bad" : "good"}`, textContent: refusal || "Uploaded." });
      fault ||= refusal;
    }
    button.disabled = false;
    stop.style.display = "none";
    if (!fault) location.assign(panel.dataset.list);
  });
})();
