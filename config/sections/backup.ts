import { absolutePath, bool, integer, line, matching, option, optionalSection, secret, section } from "../values";

const s3 = section({
  bucket: option(line, "restarts", "The name of the S3 bucket."),
  endpoint: option(line.optional(), "restarts", "The S3 host, if it is not Amazon's."),
  region: option(line.optional(), "restarts", "The bucket's region."),
  folder: option(line.optional(), "restarts", "A folder in the bucket."),
  accessKey: option(secret.optional(), "restarts", "The access key. Set it as a secret."),
  secretKey: option(secret.optional(), "restarts", "The secret key. Set it as a secret."),
});

export const backup = optionalSection({
  schedule: option(
    matching(/^(@\w+( \S+)?|\S+( +\S+){4})$/, 'a cron schedule such as "0 */12 * * *"').optional(),
    "restarts",
    "The cron schedule on which each server takes an etcd snapshot. k3s's default is every 12 hours.",
  ),
  retention: option(
    integer(1, 10_000).optional(),
    "restarts",
    "How many scheduled snapshots to keep. k3s's default is 5.",
  ),
  compress: option(bool.optional(), "restarts", "Compresses snapshots."),
  directory: option(absolutePath.optional(), "restarts", "The directory where servers keep snapshots. It must exist."),
  s3: option(s3.optional(), "restarts", "Also uploads each snapshot to S3."),
});
