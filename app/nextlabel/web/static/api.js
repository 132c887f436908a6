// The public API. The token lives only as long as the tab.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => (value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token")),
};

const url = (path) => (path.startsWith("/api/") ? path : `/api/v1${path}`);
const authorisation = () => `Bearer ${token.get()}`;
const UNREACHABLE = "The service cannot be reached. Check the connection, then try again.";

export async function request(method, path, body) {
  const headers = { Authorization: authorisation(), "Content-Type": "application/json" };
  // keepalive lets a last draft or release through as the tab closes. Browsers allow it for small bodies only.
  const text = JSON.stringify(body), keepalive = method !== "GET" && (text ?? "").length < 30000;
  const response = await fetch(url(path), { method, headers, body: text, keepalive }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const call = async (method, path, body) => {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
};
export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);

export async function list(path) {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await get(`${path}${path.includes("?") ? "&" : "?"}limit=1000&cursor=${cursor}`);
    items.push(...page.items);
    cursor = page.next_cursor;
  }
  return items;
}

export function upload(path, fields, onProgress) {
  const form = new FormData(), sending = new XMLHttpRequest();
  for (const [name, value] of Object.entries(fields)) if (value !== "" && value != null) form.append(name, value);
  return new Promise((resolve, reject) => {
    sending.open("POST", url(path));
    sending.setRequestHeader("Authorization", authorisation());
    sending.responseType = "json";
    sending.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    sending.onload = () =>
      sending.status < 300 ? resolve(sending.response) : reject(new Error(sending.response?.detail ?? sending.statusText));
    sending.onerror = () => reject(new Error(UNREACHABLE));
    sending.send(form);
  });
}

export async function download(path) {
  const response = await request("GET", path), link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  URL.revokeObjectURL(link.href);
}
