about: "Small: up to about ten minutes on two CPU cores with bf16."
needs: a folder of images at --data.root.
data:
  class_path: ImageFolder
