import { Component, type ReactNode } from "react";
import { Notice } from "../ui/states.tsx";

/** Keeps the navigation alive when a page fails, as one does when an upgrade has replaced its script. */
export class CrashGuard extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Notice tone="bad" title="This page stopped working. Reload it to go on.">
        {error.message}
      </Notice>
    );
  }
}
