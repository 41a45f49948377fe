// Writes to an unnamed temporary file, and renames it on commit.
#include "runtime/platform/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <memory>
#include <optional>
#include <random>
#include <system_error>
#include <utility>

namespace conjux::platform {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kPermissionMask = 0777;

fs::path get_parent_directory(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::optional<int> parse_descriptor_path(const fs::path& path) {
  std::error_code ignored;
  const std::string name = path.filename().string();
  int number = 0;
  const auto [parse_end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  const bool is_number = error == std::errc() && parse_end == name.data() + name.size();
  return is_number && fs::equivalent(get_parent_directory(path), "/dev/fd", ignored) ? std::optional(number)
                                                                                     : std::nullopt;
}

// Unlike fs::canonical, this follows a link to a file that does not exist yet, and stops at an open descriptor.
fs::path follow_links(fs::path path) {
  constexpr int kMaxLinks = 40;  // beyond this the kernel reports ELOOP
  std::error_code error;
  for (int link_count = 0; link_count < kMaxLinks && !parse_descriptor_path(path); ++link_count) {
    const fs::path link = fs::read_symlink(path, error);
    if (error) break;
    path = get_parent_directory(path) / link;
  }
  return path;
}

fs::path make_temporary_path(const fs::path& path) {
  return get_parent_directory(path) / fmt::format(".conjux-{}-{:08x}", ::getpid(), std::random_device()());
}

// Blocks the termination signals for its lifetime.
class ScopedSignalBlock {
 public:
  ScopedSignalBlock() {
    sigset_t blocked_signals;
    sigemptyset(&blocked_signals);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&blocked_signals, signal);
    pthread_sigmask(SIG_BLOCK, &blocked_signals, &previous_mask_);
  }
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock() { pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

 private:
  sigset_t previous_mask_{};
};

}  // namespace

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat status{};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || !path_.has_filename())) throw_write_error(errno);
  const fs::path target = follow_links(path_);
  if (const std::optional<int> open_descriptor = parse_descriptor_path(target)) {
    if ((::fcntl(*open_descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) throw_write_error(EBADF);
    descriptor_ = ::fcntl(*open_descriptor, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (exists && ::access(target.c_str(), W_OK) != 0) throw_write_error(errno);
    target_path_ = target;
    open_unnamed();
    // Preserves the permissions. Failure is ignored, because some file systems have no modes.
    if (exists) ::fchmod(descriptor_, status.st_mode & kPermissionMask);
  }
  if (descriptor_ < 0) throw_write_error(errno);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void AtomicFile::open_unnamed() {
#ifdef O_TMPFILE
  descriptor_ = ::open(get_parent_directory(target_path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kNewFileMode);
  if (descriptor_ >= 0) return;
#endif
  const ScopedSignalBlock signal_block;
  open_temporary();
  if (::unlink(temporary_path_.c_str()) == 0) temporary_path_.clear();
}

void AtomicFile::open_temporary() {
  const fs::path name = make_temporary_path(target_path_);
  const int new_descriptor = ::open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kNewFileMode);
  if (new_descriptor < 0) throw_write_error(errno);
  descriptor_ = new_descriptor;
  temporary_path_ = name;
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t byte_count = ::write(descriptor_, bytes.data(), bytes.size());
    if (byte_count < 0 && errno != EINTR) throw_write_error(errno);
    if (byte_count > 0) bytes.remove_prefix(static_cast<std::size_t>(byte_count));
  }
}

// Only a file opened with O_TMPFILE can be linked, and network file systems do not support that flag.
void AtomicFile::copy_to_temporary() {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) throw_write_error(errno);
  const int unnamed = descriptor_;
  open_temporary();
  const std::unique_ptr<const int, void (*)(const int*)> descriptor_guard(
      &unnamed, [](const int* descriptor) { ::close(*descriptor); });
  ::fchmod(descriptor_, status.st_mode & kPermissionMask);
  std::string block(std::size_t{1} << 20U, '\0');
  for (off_t offset = 0; offset < status.st_size;) {
    const ssize_t byte_count = ::pread(unnamed, block.data(), block.size(), offset);
    if (byte_count <= 0) throw_write_error(byte_count == 0 ? EIO : errno);
    write({block.data(), static_cast<std::size_t>(byte_count)});
    offset += byte_count;
  }
}

void AtomicFile::close_as_temporary() {
  if (!target_path_.empty() && temporary_path_.empty()) {
    const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
    const fs::path name = make_temporary_path(target_path_);
    if (::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      temporary_path_ = name;
    } else {
      copy_to_temporary();
    }
  }
  // A network file system may report a full disk only here.
  if (::close(std::exchange(descriptor_, -1)) != 0) throw_write_error(errno);
}

void AtomicFile::replace_target() {
  if (!target_path_.empty() && ::rename(temporary_path_.c_str(), target_path_.c_str()) != 0) throw_write_error(errno);
  temporary_path_.clear();
}

void AtomicFile::throw_write_error(int error_number) const {
  throw fs::filesystem_error("cannot write", path_, std::error_code(error_number, std::generic_category()));
}

void AtomicFile::commit_all(std::vector<std::unique_ptr<AtomicFile>> files) {
  const ScopedSignalBlock signal_block;
  // A local, so that a failure deletes the temporary files while the signals are still blocked.
  const std::vector<std::unique_ptr<AtomicFile>> owned_files = std::move(files);
  // Every operation that needs disk space completes for all files before any target is replaced.
  for (const auto& file : owned_files) file->close_as_temporary();
  for (const auto& file : owned_files) file->replace_target();
}

std::optional<std::string> find_file_identity(const fs::path& path) {
  struct stat status{};
  std::string name;  // of a file that does not exist yet; `status` is then that of its directory
  if (::stat(path.c_str(), &status) != 0) {
    const fs::path target = follow_links(path);
    name = target.filename().string();
    if (::stat(get_parent_directory(target).c_str(), &status) != 0) return std::nullopt;
  } else if (!S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return fmt::format("{}/{}/{}", status.st_dev, status.st_ino, name);
}

}  // namespace conjux::platform
