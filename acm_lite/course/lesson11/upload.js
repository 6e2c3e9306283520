// The browser side of upload.py. It sends a file one chunk at a time, each after the last reply.

const CHUNK_BYTES = 512 * 1024; // far below Jupyter's limit of 10 MiB per message
const TIMEOUT_MS = 15_000;

function render({ model, el }) {
  const input = document.createElement("input");
  const status = document.createElement("p");
  const preview = document.createElement("img");
  Object.assign(input, { type: "file", accept: model.get("accept"), ariaLabel: "Upload a photo" });
  Object.assign(status, { role: "status", textContent: model.get("status") });
  Object.assign(preview, { alt: "Your photo, with a point on each predicted head.", hidden: true });
  preview.style.maxWidth = "100%";
  el.style.color = "var(--jp-content-font-color1, inherit)";
  el.append(input, status, preview);

  let file, upload, timer;

  async function sendChunk(offset) {
    const request = { upload, name: file.name, size: file.size, offset };
    const end = offset + CHUNK_BYTES;
    const percent = Math.floor((100 * offset) / file.size);
    status.textContent =
      end < file.size ? `Uploading ${file.name}: ${percent}%` : `Counting ${file.name}...`;
    timer = setTimeout(() => {
      status.textContent += " Waiting for the kernel. If it has restarted, run this cell again.";
    }, TIMEOUT_MS);
    try {
      const chunk = await file.slice(offset, end).arrayBuffer();
      if (request.upload === upload) model.send(request, undefined, [chunk]);
    } catch (error) {
      clearTimeout(timer);
      status.textContent = `Could not upload ${request.name}: ${error.message}`;
    }
  }

  function handleReply(reply, buffers) {
    if (reply.upload !== upload) return; // of a superseded upload, or of another view
    clearTimeout(timer);
    if (reply.status === undefined) {
      sendChunk(reply.offset);
      return;
    }
    status.textContent = reply.status;
    if (buffers?.length) {
      URL.revokeObjectURL(preview.src);
      preview.src = URL.createObjectURL(new Blob(buffers, { type: "image/jpeg" }));
      preview.hidden = false;
    }
  }

  input.addEventListener("change", () => {
    if (!input.files.length) return;
    [file, upload] = [input.files[0], String(Math.random())];
    input.value = ""; // otherwise choosing the same file again fires no event
    preview.hidden = true;
    clearTimeout(timer);
    sendChunk(0);
  });
  model.on("msg:custom", handleReply);
  return () => model.off("msg:custom", handleReply);
}

export default { render };
