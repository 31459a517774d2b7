"""Makes images for tests, and pushes them.

    oci.py layout DIRECTORY CONFIG-JSON TAR...    writes an OCI layout
    oci.py push HOST/REPOSITORY:TAG CONFIG-JSON TAR...    prints the manifest's digest
"""
import gzip
import hashlib
import http.client
import json
import os
import subprocess
import sys

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def compress(tar, compression):
    if compression == "zstd":
        return subprocess.run(["zstd", "-1"], input=tar, stdout=subprocess.PIPE, check=True).stdout
    return gzip.compress(tar, 1, mtime=0) if compression == "gzip" else tar


class Image:
    """`blobs` and `manifests` map digests to bytes, and `top` describes the outermost manifest. `alter` may
    change the config and the manifest before they are hashed."""

    def __init__(self, tars, settings=None, compression="gzip", architecture=ARCHITECTURE, alter=None):
        self.blobs, self.manifests, self.architecture = {}, {}, architecture
        self.config = {"os": "linux", "architecture": architecture, "config": settings or {},
                       "rootfs": {"type": "layers", "diff_ids": [digest(tar) for tar in tars]}}
        layer_type = "application/vnd.oci.image.layer.v1.tar" + (f"+{compression}" if compression else "")
        self.layers = [self.add(self.blobs, compress(tar, compression), layer_type) for tar in tars]
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "layers": self.layers}
        if alter:
            alter(self.config, manifest)
        manifest["config"] = self.add(self.blobs, json.dumps(self.config).encode(), "application/vnd.oci.image.config.v1+json")
        self.config_digest = manifest["config"]["digest"]
        self.top = self.add(self.manifests, json.dumps(manifest).encode(), MANIFEST)

    @staticmethod
    def add(store, content, media_type):
        store[digest(content)] = content
        return {"mediaType": media_type, "digest": digest(content), "size": len(content)}

    def in_index_after(self, *others):
        entries = [dict(image.top, platform={"os": "linux", "architecture": image.architecture}) for image in (*others, self)]
        for other in others:
            self.blobs.update(other.blobs)
            self.manifests.update(other.manifests)
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}
        self.top = self.add(self.manifests, json.dumps(index).encode(), INDEX)
        return self

    def layout(self):
        files = {f"blobs/sha256/{name[7:]}": content for name, content in {**self.blobs, **self.manifests}.items()}
        files["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
        files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [self.top]}).encode()
        return files

    def push(self, reference):
        host, _, name = reference.partition("/")
        repository, _, tag = name.partition(":")
        connection = http.client.HTTPConnection(host)

        def send(method, path, body=None, media_type="application/octet-stream"):
            connection.request(method, path, body, {"Content-Type": media_type})
            response = connection.getresponse()
            text = response.read()
            assert response.status < 300, (response.status, text)
            return response.getheader("Location")

        for name, content in self.blobs.items():
            send("PUT", send("POST", f"/v2/{repository}/blobs/uploads/") + f"&digest={name}", content)
        for name, content in self.manifests.items():
            send("PUT", f"/v2/{repository}/manifests/{tag if name == self.top['digest'] else name}", content,
                 json.loads(content)["mediaType"])
        connection.close()
        return self.top["digest"]


def write_files(directory, files):
    for name, content in files.items():
        os.makedirs(os.path.dirname(os.path.join(directory, name)), exist_ok=True)
        with open(os.path.join(directory, name), "wb") as file:
            file.write(content)


if __name__ == "__main__":
    action, target, config, *paths = sys.argv[1:]
    made = Image([open(path, "rb").read() for path in paths], json.loads(config))
    if action == "layout":
        write_files(target, made.layout())
    else:
        print(made.push(target))
